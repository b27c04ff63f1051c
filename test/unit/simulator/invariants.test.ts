import { expect, it } from 'vitest';
import { type Component, KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { type Config, renderManifests } from '../../../local/simulator/kubeadm.ts';
import type { Machine } from '../../../local/simulator/machine.ts';
import { ETCD_TO, FROM, type Shape, TO } from '../../../local/simulator/shape.ts';
import { World } from '../../../local/simulator/world.ts';
import { VirtualClock } from '../../../local/virtual-clock.ts';

type Misdeed = (world: World, nodes: [Machine, Machine, Machine, Machine]) => unknown;

async function brokenBy(misdeed: Misdeed, shape: Partial<Shape> = {}) {
  const world = new World(new VirtualClock(), { controlPlanes: 3, workers: 1, ...shape });
  await misdeed(world, world.machines as Parameters<Misdeed>[1]);
  await world.clock.skip(30);
  return [...world.invariants.broken];
}

it.each<Partial<Shape>>([{}, { plainEtcd: true }, { selfHosted: true }, { externalEtcd: { version: '3.5.24' } }])(
  'finds nothing wrong with a cluster of shape %j that is left alone',
  async (shape) => {
    expect(await brokenBy(() => {}, shape)).toEqual([]);
  },
);

it.each<[string, Misdeed]>([
  ['etcd lost quorum', (_, [, cp2, cp3]) => [cp2.stop('etcd'), cp3.stop('etcd')]],
  ['cp2 and cp3 were down at once', (_, [, cp2, cp3]) => [cp2.stop('kube-apiserver'), cp3.stop('kube-apiserver')]],
  ['etcd was stopped on cp1 while it led', (_, [cp1]) => cp1.stop('etcd')],
  ['cp2 was stopped while in the load balancer', (_, [, cp2]) => cp2.stop('kube-apiserver')],
  ['cp2 was stopped while Auto Scaling checked its health', (_, [, cp2]) => cp2.stop('kube-apiserver')],
  ['an acknowledged write was lost', (world) => Object.assign(world, { acknowledged: 100 }).invariants.check()],
  [
    'old was not on cp1 when its manifest was placed',
    (_, [cp1]) => [cp1.garbageCollected.add('old'), cp1.place('kube-scheduler', { text: '', image: 'old' })],
  ],
  ['cp2 was terminated while etcd listed it', (_, [, cp2]) => cp2.stop('kube-apiserver')],
  ['the kubelet on w1 was newer than an API server', (_, [, , , w1]) => w1.restartKubelet(TO)],
  [
    'kube-scheduler on cp1 was newer than its API server',
    (_, [cp1]) =>
      cp1.place('kube-scheduler', renderManifests({ ...cp1, version: TO, etcd: ETCD_TO })['kube-scheduler']),
  ],
  ['w1 was terminated undrained', ({ cloud }, [, , , w1]) => cloud.terminate(cloud.instance(w1.id))],
  ['the workload fell below its budget', ({ cloud }, [, , , w1]) => cloud.terminate(cloud.instance(w1.id))],
  [
    'a backup on cp1 was overwritten',
    (_, [cp1]) => ['old', 'new'].map((text) => cp1.saveBackup('folder/etcd', { text, image: '' })),
  ],
])('notices that %s', async (complaint, misdeed) => {
  expect(await brokenBy(misdeed)).toContain(complaint);
});

const give = (node: Machine, component: Component, config: Partial<Config> = {}) =>
  node.place(component, renderManifests({ ...node, version: FROM, etcd: ETCD_TO, ...config })[component], 0);

function serveNext({ controlPlane, invariants }: World, flags: Record<string, string> = {}) {
  for (const node of controlPlane) {
    give(node, 'kube-apiserver', { version: TO, flags: { 'kube-apiserver': flags } });
    invariants.onStatusRead(node);
  }
}
const EMULATING = { 'emulated-version': '1.33' };
const EXTERNAL = { externalEtcd: { version: '3.5.24' } };

it.each<[string, Partial<Shape>, Misdeed]>([
  ['etcd 3.6 was started before cp1 had run 3.5.32', {}, (_, [, cp2]) => give(cp2, 'etcd', { etcd: '3.6.5-0' })],
  [
    'the kubelet on w1 was newer than an API server',
    {},
    (world, [, , , w1]) => [serveNext(world, EMULATING), w1.restartKubelet(TO)],
  ],
  [
    'an API server went back a minor after all had served the next',
    {},
    (world, [cp1]) => [serveNext(world), give(cp1, 'kube-apiserver')],
  ],
  ['cp1 was given another etcd than the external one', EXTERNAL, (_, [cp1]) => give(cp1, 'kube-apiserver')],
  [
    'cp1 was told to move-leader, though etcd is external',
    EXTERNAL,
    ({ invariants }, [cp1]) => invariants.beforeOperation(cp1, 'move-leader'),
  ],
  ['etcd lost quorum', {}, ({ etcd }, [, cp2, cp3]) => etcd.listedPlain.add(cp2).add(cp3)],
  [
    `registry.example/etcd:${ETCD_TO} was not on cp1 when its manifest was placed`,
    { privateRegistry: true },
    (_, [cp1]) => give(cp1, 'etcd'),
  ],
])('notices that %s, in a cluster of shape %j', async (complaint, shape, misdeed) => {
  expect(await brokenBy(misdeed, shape)).toContain(complaint);
});

it('lets API servers go back that have only emulated the old minor', async () => {
  expect(await brokenBy((world, [cp1]) => [serveNext(world, EMULATING), give(cp1, 'kube-apiserver')])).toEqual([]);
});

it('cuts off a member in TLS from peers without certificates, and an API server from a member of another protocol', () =>
  brokenBy(
    ({ etcd }, [cp1, cp2, cp3]) => {
      for (const node of [cp1, cp2]) node.etcdAuthority = node.etcdCertificatesBy = 'new';
      give(cp1, 'kube-apiserver');
      expect([cp1.isHealthy('etcd'), cp1.isHealthy('kube-apiserver')]).toEqual([true, false]);
      give(cp2, 'etcd');
      etcd.listedPlain.delete(cp2);
      expect([cp2.isUp('etcd'), cp2.isHealthy('etcd'), cp3.isHealthy('etcd')]).toEqual([true, false, true]);
    },
    { plainEtcd: true },
  ));

it.each(KUBERNETES_COMPONENTS)(
  'leaves a lone %s down for good if its DaemonSet is rolled with no stand-in',
  (component) =>
    brokenBy(
      async ({ daemonSets, clock }, [cp1]) => {
        const set = daemonSets.get(component) ?? expect.unreachable();
        set.setTemplate(JSON.stringify(set.object.spec.template).replace(FROM, 'v1.33.5'));
        await clock.skip(300);
        expect(cp1.versionOf(component)).toBeUndefined();
      },
      { controlPlanes: 1, selfHosted: true },
    ),
);
