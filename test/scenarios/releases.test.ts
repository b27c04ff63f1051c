/** Kubernetes v1.35 to v1.37, as far as the simulator knows them. */
import { describe, expect, it } from 'vitest';
import { type Shape, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { startRig } from './rig.ts';

const { begin, upgrade, ask, blockersOf } = await startRig();
const [V35, V36, V37] = ['v1.35.0', 'v1.36.5', 'v1.37.2'] as const;
const at = (from: Shape['from'], more: Partial<Shape> = {}): Shape => ({
  controlPlanes: 1,
  workers: 1,
  from,
  unpinned: true,
  settings: withPool({ strategy: 'in-place' }),
  ...more,
});

it('one run goes from v1.34 to v1.37, by way of the etcd patch that 3.7 requires, and rolls each kubelet once', async () => {
  const trial = await begin(at(TO, { workers: 2 }), { to: V37 });
  const { plan } = await ask({ to: V37, planOnly: true });
  expect(plan?.hops).toEqual([`${V35} on the control plane`, `${V36} on the control plane`, 'etcd 3.6.11-0', V37]);
  await trial.start();
  const { state, message, after } = await trial.end();
  expect([state, after.broken], message).toEqual(['succeeded', []]);
  expect([after.controlPlane, after.nodes]).toEqual([
    { cp1: ['3.7.0-0', V37, V37, V37] },
    { cp1: V37, w1: V37, w2: V37 },
  ]);
  expect(after.objects.coredns).toMatch(/:v1\.14\.6$/);
  expect([...trial.world.apiObjects.stored.keys()]).toContain(
    'default:clusterrolebinding:kubeadm:apiserver-kubelet-client',
  );
});

describe('an etcd that v1.35 has held at 3.5', () => {
  const held = (settings = {}) => at(V35, { unpinned: false, etcd: '3.5.24-0', workers: 0, settings });

  it("takes its last patch with the old kubeadm's flags, from the tag that the settings offer", async () => {
    const settings = { etcdImageTags: { [V36]: '3.6.8-0' }, etcdPatchImageTags: ['3.5.31-0', '3.5.33-1'] };
    const { state, message, after } = await upgrade({ ...held(settings), unpullable: ['etcd:3.5.32-0'] }, { to: V36 });
    expect([state, after.broken, after.controlPlane.cp1], message).toEqual([
      'succeeded',
      [],
      ['3.6.8-0', V36, V36, V36],
    ]);
  });

  it('cannot stay there', async () => {
    expect(await blockersOf(held(), { to: V36 })).toContainEqual(
      expect.stringMatching(/^etcd-too-old:v1\.36\.5: .*flags of 3\.6, which 3\.5\.24-0 rejects/),
    );
  });
});

describe('the image 3.6.4-0, which cannot restore a snapshot,', () => {
  const shape = at(TO, {
    unpinned: false,
    etcd: '3.6.4-0',
    workers: 0,
    settings: { etcdImageTags: { [V35]: '3.6.6-0' } },
  });

  it("has the target's image do it, when that ruins a lone member's data", async () => {
    const { state, message, after, before } = await upgrade(
      { ...shape, broken: ['cp1/etcd:3.6.6-0'], corruptsData: true },
      { to: V35 },
    );
    expect([state, after], message).toEqual(['rolled-back', before]);
  });

  it.each([
    ['keep it', { ...shape, settings: {} }, V35],
    ['move to it', at('v1.33.4', { unpinned: false, settings: { etcdImageTags: { [TO]: '3.6.4-0' } } }), TO],
  ])('blocks a run that would %s', async (_, each, to) => {
    expect(await blockersOf(each, { to })).toEqual([
      expect.stringMatching(/^etcd-cannot-restore:cp1: \S+etcd:3\.6\.4-0 has no etcdutl/),
    ]);
  });
});

const adding = (text: string) => (world: World) => {
  world.objects.configuration += text;
};
const inOldApi = (world: World) => {
  world.objects.configuration = world.objects.configuration.replace('v1beta4', 'v1beta3');
};
const withFlag = (section: string, name: string, value: string) => ({
  configuration: { [section]: { extraArgs: { [name]: value } } },
});

it.each<[string, Shape, object, RegExp, ((world: World) => void)?]>([
  [
    'a gate that kubeadm has removed',
    at(V35),
    { to: V36 },
    /^kubeadm-config-outdated:ControlPlaneKubeletLocalMode: .*v1\.36\.5/,
    adding('featureGates: { ControlPlaneKubeletLocalMode: true }\n'),
  ],
  ['v1beta3', at(V36), { to: V37 }, /^kubeadm-config-outdated:v1beta3: .*v1\.37\.2/, inOldApi],
  [
    'a gate that only the last hop removes',
    at(V35),
    { to: V37, ...withFlag('apiServer', 'feature-gates', 'SidecarContainers=true') },
    /^flag-rejected:cp1\/kube-apiserver: \S+v1\.37\.2 rejects .*SidecarContainers/,
  ],
  [
    'a flag of etcd that 3.7 has dropped',
    at(V36),
    { to: V37, ...withFlag('etcd', 'experimental-compaction-batch-limit', '10') },
    /^flag-rejected:cp1\/etcd: \S+3\.7\.0-0 rejects --experimental-compaction-batch-limit/,
  ],
  ['cgroup v1', at(TO, { cgroupV1: true, workers: 0 }), { to: V35 }, /^cgroup-v1:cp1/],
  [
    'an old external etcd',
    at(V35, { externalEtcd: { version: '3.5.21' } }),
    { to: V36 },
    /^external-etcd-too-old:v1\.36\.5: .*3\.5\.24/,
  ],
])('the plan finds %s', async (_, shape, request, blocker, change) => {
  expect(await blockersOf(shape, request, change)).toEqual([expect.stringMatching(blocker)]);
});
