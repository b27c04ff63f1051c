import { expect, it } from 'vitest';
import { orderOfWork } from '../../../core/procedures/order-of-work.ts';

const on = (name: string, phase: string, ...kinds: string[]) =>
  kinds.map((kind) => ({ kind, phase, node: { name, instanceId: name } }));
const titles = (steps: object[], { nodes = ['w1', 'w2'], atOnce = 1, hasAutoScalingGroups = true } = {}) =>
  orderOfWork(steps, () => 10, { workOn: () => ({ nodes, atOnce }), hasAutoScalingGroups }).map(
    ({ title, seconds }) => `${title} ${seconds}`,
  );
const PREPARE = ['plan', 'prepull', 'snapshot', 'suspend-scaling'].map((kind) => ({ kind, phase: 'prepare' }));

it('makes one line of steps that are alike, and names the nodes in their order', () => {
  expect(
    titles([
      ...PREPARE,
      ...['cp2', 'cp1'].flatMap((name) => on(name, 'control-plane', 'stop-api-server', 'wait-for-hash')),
      { kind: 'commit', phase: 'cluster' },
      { kind: 'upgrade-addon', phase: 'cluster', addon: 'coredns' },
      ...on('w9', 'node', 'uncordon'),
      ...on('cp1', 'node', 'drain', 'upgrade-kubelet', 'uncordon'),
      { kind: 'replace-pool', phase: 'node', pool: 'workers', waves: 2 },
    ]),
  ).toEqual([
    'Prepull images, snapshot etcd, suspend Auto Scaling 30',
    'Restart the static pods of 2 control-plane nodes, one at a time: cp2, cp1 40',
    'Upload configuration, upgrade coredns 20',
    'Uncordon w9 10',
    'Drain and upgrade the control-plane node cp1 30',
    'Replace 2 nodes of the pool workers, one at a time: w1 (canary), then w2 10',
  ]);
});

it('says how many nodes of a large pool go at once, and mentions no Auto Scaling where there is none', () => {
  const nodes = Array.from({ length: 100 }, (_, index) => `w${index}`);
  const steps = [...PREPARE, { kind: 'upgrade-pool', phase: 'node', pool: 'other workers', waves: 11 }];
  expect(titles(steps, { nodes, atOnce: 10, hasAutoScalingGroups: false })).toEqual([
    'Prepull images, snapshot etcd 30',
    'Drain and upgrade 100 workers, up to 10 at a time: w0 (canary), then w1, w2, w3, w4, w5 and 94 more 10',
  ]);
});
