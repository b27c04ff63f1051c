import { describe, expect, it } from 'vitest';
import { ETCD_TO, FROM, GROUPS, TO } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import type { Trial } from '../sweep/trial.ts';
import { addFlag } from '../sweep/world/changes.ts';
import { expectUpgraded, named, OLD, shapeOf, startRig } from './rig.ts';

const { begin, upgradeWith } = await startRig();
const SINGLE = shapeOf('single', { seconds: { boot: 2, join: 3, shutdown: 2 } });
const FLAG = 'encryption-provider-config';
const pause = ({ order }: Trial) => order('pause');
const flagsOf = (world: World, node: string) => named(world, node).pods.get('kube-apiserver')?.flags;
const encrypt = (world: World, node: string) =>
  addFlag(named(world, node), 'kube-apiserver', `${FLAG}=/etc/kubernetes/pki/encryption.yaml`);

async function rollBack(trial: Trial) {
  await trial.order('rollback');
  return trial.end();
}

describe('a manifest', () => {
  it('that is edited during a pause keeps its edit through a rollback', async () => {
    const trial = await upgradeWith({ ...SINGLE, controlPlanes: 3 }, /refresh-kubelet cp2/, pause);
    encrypt(trial.world, 'cp2');
    const { state, after, world } = await rollBack(trial);
    expect([state, after.controlPlane.cp2, flagsOf(world, 'cp2')?.has(FLAG)]).toEqual(['rolled-back', OLD, true]);
  });

  it('that is edited between the plan and its swap is not overwritten', async () => {
    const { state, message, after, world } = await upgradeWith(SINGLE, /forward suspend-scaling/, ({ world }) =>
      encrypt(world, 'cp1'),
    );
    expect([state, after.controlPlane.cp1, flagsOf(world, 'cp1')?.has(FLAG)]).toEqual(['blocked', OLD, true]);
    expect(message).toContain('kube-apiserver');
  });
});

describe("kubeadm's objects", () => {
  const COREDNS = 'kube-system:deployment:coredns';
  const ANONYMOUS = 'kube-public:rolebinding:kubeadm:bootstrap-signer-clusterinfo';
  const coreDnsIn = ({ apiObjects }: World) => JSON.stringify(apiObjects.stored.get(COREDNS));
  const edit = (world: World, from: string, to: string) =>
    world.apiObjects.stored.set(COREDNS, JSON.parse(coreDnsIn(world).replace(from, to)));

  it('keep their edits and stay removed, forwards and backwards', async () => {
    let before = '';
    const trial = await upgradeWith(SINGLE, /forward plan: SendCommand/, ({ world }) => {
      edit(world, '170Mi', '900Mi');
      world.apiObjects.stored.delete(ANONYMOUS);
      before = coreDnsIn(world);
    });
    expectUpgraded(trial);
    expect(coreDnsIn(trial.world)).toMatch(/coredns:v1\.12\.1.*liveness-probe.*900Mi/);
    expect(trial.world.apiObjects.stored.has(ANONYMOUS)).toBe(false);

    const paused = await upgradeWith(SINGLE, /forward drain cp1/, pause);
    edit(paused.world, '170Mi', '900Mi');
    paused.world.apiObjects.stored.delete(ANONYMOUS);
    const { state, world } = await rollBack(paused);
    expect([state, coreDnsIn(world), world.apiObjects.stored.has(ANONYMOUS)]).toEqual(['rolled-back', before, false]);
  });

  it('keep an image that is set after the plan, and the run parks', async () => {
    const { state, world } = await upgradeWith(SINGLE, /forward commit/, ({ world }) =>
      edit(world, 'v1.12.0', 'v1.13.1'),
    );
    expect([state, world.objects.coredns]).toEqual(['parked', expect.stringContaining('v1.13.1')]);
  });

  it('keep an edit of kubeadm-config that comes at the last moment', async () => {
    const { state, message, world } = await upgradeWith(SINGLE, /forward commit: SendCommand commit/, ({ world }) => {
      world.objects.configuration += 'clusterName: renamed\n';
    });
    expect(world.objects.configuration, `${state}: ${message}`).toContain('clusterName: renamed');
  });
});

it("a replacement gets its predecessor's taints, but not those that only say what state it was in", async () => {
  const trial = await begin(SINGLE);
  const taints = ['node-role.kubernetes.io/infra', 'node.kubernetes.io/disk-pressure'].map((key) => ({
    key,
    effect: 'PreferNoSchedule',
  }));
  named(trial.world, 'w1').node?.taints.push(...taints);
  await trial.start();
  expectUpgraded(await trial.end());
  expect(named(trial.world, 'w2').node?.taints).toEqual(taints.slice(0, 1));
});

it("a maximum size that an operator sets after a pause outlasts the run's abort", async () => {
  const trial = await upgradeWith({ ...SINGLE, workers: 2 }, /replace-pool: RunInstances/, pause);
  const group = trial.world.cloud.group(GROUPS.workers);
  expect([trial.state, group.max]).toEqual(['parked', 2]);
  // The very value that replank had raised it to.
  group.max = 3;
  await trial.order('abort');
  const { state, after } = await trial.end();
  expect([state, group.max, after.controlPlane.cp1?.[0], after.nodes]).toEqual([
    'aborted',
    3,
    ETCD_TO,
    { cp1: TO, w2: FROM, w3: TO },
  ]);
});
