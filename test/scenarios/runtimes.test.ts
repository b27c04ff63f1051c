import { expect, it } from 'vitest';
import { TO, withPool } from '../../local/simulator/shape.ts';
import { startRig, UPGRADED } from './rig.ts';

const { begin, ask, blockersOf } = await startRig();
const IN_PLACE = { controlPlanes: 1, workers: 2, settings: withPool({ strategy: 'in-place' }) };

it('nodes with CRI-O pull through their kubelets and are upgraded, with their flags listed as not checked', async () => {
  const trial = await begin({ ...IN_PLACE, runtime: 'cri-o' });
  const { plan } = await ask({ to: TO, planOnly: true });
  expect(JSON.stringify(plan)).toMatch(/The flags of cp1\/etcd.*needs containerd's ctr/);
  await trial.start();
  const { state, message, after } = await trial.end();
  expect([state, after.controlPlane.cp1, after.nodes], message).toEqual([
    'succeeded',
    UPGRADED,
    { cp1: TO, w1: TO, w2: TO },
  ]);
});

it('any other runtime is a blocker', async () => {
  expect(await blockersOf({ ...IN_PLACE, runtime: 'docker' })).toEqual([
    expect.stringMatching(/^container-runtime-unsupported:docker: .*cp1, w1, w2/),
  ]);
});
