import fc from 'fast-check';
import { ADDONS, byComponent, COMPONENTS, CONTROLLERS, type Component } from '../../../core/kubeadm/components.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { stepsOfHop } from '../../../core/procedures/procedures.ts';
import type { RunProgress } from '../../../core/procedures/rollback/progress.ts';
import { type Step, subjectOf } from '../../../core/procedures/steps.ts';
import type { UpgradeWork } from '../../../core/procedures/upgrade-facts.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import type { ControlPlaneNode, NodeRecord, Swap } from '../../../core/run/records.ts';

export const OLD = 'v1.33.4';
export const NEW = 'v1.34.3';
const NEXT_PATCH = 'v1.33.5';

/** The number in a node's name is the day on which it was made. */
export const worker = (name: string, more: Partial<NodeRecord> = {}): NodeRecord => ({
  name,
  uid: `uid-${name}`,
  instanceId: `i-${name}`,
  createdAt: `2025-01-0${name.at(-1)}T00:00:00.000Z`,
  kubelet: OLD,
  ...more,
});

/** A component that does not change is at the target already. The etcd member has the node's name as its id. */
export function controlPlaneNode(
  name: string,
  { changing = COMPONENTS as readonly Component[], to = NEW, kubelet = OLD } = {},
): ControlPlaneNode {
  const manifests = byComponent((component) => {
    const at = (tag: string) => ({ image: `registry.k8s.io/${component}:${tag}`, digest: `${component} ${tag}` });
    const [before, after] = component === 'etcd' ? [at('3.5.21-0'), at('3.5.32-0')] : [at(OLD), at(to)];
    return changing.includes(component) ? { before, after } : { before: after };
  });
  const etcd = { memberId: name, name, url: `https://${name}:2379`, peerUrl: '', dataDir: '' };
  return { ...worker(name, { kubelet }), controlPlane: { manifests, etcd, targets: [], imagesConfig: '' } };
}

type Shape = 'stacked' | 'external' | 'self-hosted' | 'self-hosted on external' | 'clients to TLS' | 'peers to TLS';

/** The same node in a control plane of another shape. */
export function inShape(shape: Shape, node: ControlPlaneNode): ControlPlaneNode {
  const { manifests, etcd } = node.controlPlane;
  const controlPlane = { ...node.controlPlane, selfHosted: shape.startsWith('self-hosted') };
  if (shape.endsWith('external'))
    Object.assign(controlPlane, { etcd: undefined, manifests: { ...manifests, etcd: undefined } });
  if (shape.endsWith('TLS') && etcd && manifests.etcd?.after) {
    const forward = `${shape === 'peers to TLS' ? 'https' : 'http'}://${node.name}:2380`;
    controlPlane.etcd = { ...etcd, securing: { url: etcd.url, forward, back: `http://${node.name}:2380` } };
  }
  return { ...node, controlPlane };
}

/** The steps of a hop in which every kubelet that is not at the target is due, as in an upgrade of the whole cluster. */
export const upgradeSteps = (work: UpgradeWork) =>
  stepsOfHop({
    ...work,
    kubeletsDue:
      work.kubeletsDue ??
      work.nodes.flatMap(({ kubelet, instanceId }) => (sameVersion(kubelet, work.to) ? [] : instanceId)),
  });

export const workOn = (nodes: NodeRecord[], more: Partial<UpgradeWork> = {}): UpgradeWork => ({
  to: NEW,
  nodes,
  leader: '',
  configurationChanges: false,
  addons: [],
  staleImages: [],
  ...more,
});

/** Such as "swap-manifest cp1 kube-apiserver". */
export const outline = (steps: Step[]) => steps.map((step) => `${step.kind} ${subjectOf(step)}`.trim());

export const stepsOf = (work: UpgradeWork): Step[] => [{ kind: 'plan', phase: 'prepare' }, ...upgradeSteps(work)];

/** The records as the stages leave them when this step fails: before it has written anything, or once it has `begun`. */
export function progressAt(work: UpgradeWork, index: number, begun = true): RunProgress & { currentStep: Step } {
  const steps = stepsOf(work);
  const failed = steps[index];
  if (!failed) throw new Error('The route has no such step.');
  const swaps = new Map<string, Swap>();
  const outOfService = new Set<string>();
  const cordoned = new Set<string>();
  const standIns = new Map<string, Component[]>();
  const windows = new Map<string, NonNullable<RunProgress['poolRollouts']>[number]>();

  for (const step of steps.slice(0, begun ? index + 1 : index)) {
    const { kind, components = [] } = step;
    const instanceId = step.node?.instanceId ?? '';
    const record = (swapped: Component[], hashAfter?: string, on = instanceId) => {
      for (const component of swapped) {
        swaps.set(on + component, { instanceId: on, component, backup: '', hashBefore: 'old', hashAfter });
      }
    };
    const window = (state: NodeUpgrade['state'] | undefined, more = {}) => {
      const turns = state ? [{ name: step.node?.name ?? '', instanceId, state } as NodeUpgrade] : [];
      windows.set(step.pool ?? '', {
        proven: windows.get(step.pool ?? '')?.proven,
        pool: step.pool ?? '',
        turns,
        leg: 0,
        finished: 0,
        revision: 1,
        ...more,
      });
    };
    if (kind === 'replace-pool' || kind === 'upgrade-pool')
      window(step === failed ? 'draining' : undefined, { kind, proven: step !== failed });
    if (kind === 'launch-member') window('launching');
    if (kind === 'remove-member') window('retiring', { proven: true });
    if ((kind === 'retire-member' || (kind === 'await-member' && !step.node)) && step !== failed)
      window(undefined, { proven: true });
    if (kind === 'retire-member' && step !== failed) outOfService.delete(instanceId);
    if (kind === 'leave-balancer') outOfService.add(instanceId);
    if (kind === 'drain') cordoned.add(instanceId);
    if ((kind === 'uncordon' || kind === 'retire-member') && step !== failed) cordoned.delete(instanceId);
    if (kind === 'stop-api-server') record(['kube-apiserver', ...CONTROLLERS]);
    if (kind === 'raise-stand-in' || kind === 'revive-api-server') standIns.set(instanceId, components);
    if (kind === 'dismiss-stand-in' && step !== failed) standIns.delete(instanceId);
    for (const node of kind === 'roll-daemon-set' ? work.nodes : []) record(components, undefined, node.instanceId);
    if (kind === 'upgrade-etcd') record(['etcd']);
    if (kind === 'swap-manifest') record(components);
    // A wait that fails has proven all but the last of its components.
    if (kind === 'wait-for-hash') record(step === failed ? components.slice(0, -1) : components, 'new');
    if (kind === 'rejoin-balancer' && step !== failed) outOfService.delete(instanceId);
  }
  const nodes = work.nodes.map((node) => ({
    ...node,
    outOfService: outOfService.has(node.instanceId),
    cordoned: cordoned.has(node.instanceId),
    standIns: standIns.get(node.instanceId),
  }));
  const isPastNoReturn = steps.slice(0, index + 1).some(({ phase }) => phase === 'cluster' || phase === 'node');
  const needsCleanup = [...windows.values()].some(({ kind }) => kind);
  return {
    currentStep: failed,
    isPastNoReturn,
    finished: steps.slice(0, index),
    begun: steps.slice(0, index + 1),
    nodes,
    swaps: [...swaps.values()],
    poolRollouts: [...windows.values()],
    needsCleanup,
  };
}

/** Every way in which a run can fail before its last step. */
export const failuresOf = (work: UpgradeWork) =>
  upgradeSteps(work).flatMap((_, index) => [progressAt(work, index, false), progressAt(work, index, true)]);

const POOLS = ['blue', 'green'];

/** Any hop of any cluster, at any distance from a new patch or a new minor. */
export const anyWork = fc
  .record({
    to: fc.constantFrom(NEW, NEXT_PATCH),
    controlPlane: fc.array(fc.record({ changing: fc.subarray([...COMPONENTS]), stale: fc.boolean() }), {
      minLength: 1,
      maxLength: 5,
    }),
    pools: fc
      .subarray(POOLS)
      .chain((names) =>
        fc.tuple(
          ...names.map((name) =>
            fc.record({ name: fc.constant(name), strategy: fc.constantFrom('replace', 'in-place'), waves: fc.nat(2) }),
          ),
        ),
      ),
    shape: fc.oneof(
      fc.constant<Shape>('stacked'),
      fc.constantFrom<Shape>('external', 'self-hosted', 'self-hosted on external', 'clients to TLS', 'peers to TLS'),
    ),
    provisional: fc.constantFrom(false, false, false, true),
    continues: fc.boolean(),
    noSnapshot: fc.boolean(),
    surge: fc.constantFrom(undefined, true, false),
    hasDead: fc.boolean(),
    leader: fc.nat(),
    configurationChanges: fc.boolean(),
    resumed: fc.boolean(),
    addons: fc.subarray([...ADDONS]),
    staleImages: fc.subarray([...POOLS, 'group']),
  })
  .map(({ to, controlPlane, shape, noSnapshot, surge, hasDead, leader, ...rest }): UpgradeWork => {
    const kubelet = (stale: boolean) => (stale ? OLD : to);
    // One DaemonSet serves every node.
    const changingOn = (own: Component[]) =>
      shape.startsWith('self-hosted')
        ? COMPONENTS.filter((each) => (each === 'etcd' ? own : controlPlane[0]?.changing)?.includes(each))
        : own;
    const nodes = controlPlane.map(({ changing, stale }, index) =>
      inShape(
        shape,
        controlPlaneNode(`cp${index + 1}`, { changing: changingOn(changing), to, kubelet: kubelet(stale) }),
      ),
    );
    const dead = hasDead
      ? [{ pool: 'group', old: { name: 'dead', instanceId: 'i-dead', dead: true }, surge: false }]
      : [];
    const controlPlaneReplacements =
      surge === undefined || shape !== 'stacked'
        ? undefined
        : [...dead, ...nodes.map((old) => ({ pool: 'group', old, surge }))];
    return {
      ...rest,
      noSnapshot: noSnapshot && shape.endsWith('external'),
      to,
      nodes,
      controlPlaneReplacements,
      leader: `cp${(leader % controlPlane.length) + 1}`,
    };
  });

export const SEEDED = { seed: 20_251_225, numRuns: 300 };
