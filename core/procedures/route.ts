import type { Addon } from '../kubeadm/components.ts';
import { entriesOf, KUBERNETES } from '../kubeadm/components.ts';
import { sameVersion } from '../policy/version.ts';
import { type ControlPlaneNode, isControlPlane, isSelfHosted, type NodeRecord } from '../run/records.ts';
import { PLAN } from '../run/run.ts';
import { changeControlPlane, changeDaemonSet, checkHealth, stepsOn, when } from './sequences.ts';
import type { Step, StepKind } from './steps.ts';

export interface Work {
  to: string;
  nodes: NodeRecord[];
  /** The id of the etcd member that leads. */
  leader: string;
  configurationChanges: boolean;
  addons: Addon[];
  /** The pools whose group has another AMI than the target's. */
  staleImages: string[];
  /** In their order. One with no waves has no node to change. */
  pools?: { name: string; strategy: 'replace' | 'in-place'; waves: number }[];
  /** Set where the control plane is upgraded by replacement. */
  successions?: Succession[];
  /** The request names no version, so no kubelet changes. */
  kubeletsStay?: boolean;
  /** The hop leaves kubeadm's configuration and the nodes alone. */
  provisional?: boolean;
  /** Another hop follows at once. */
  continues?: boolean;
  /** etcd is external, and gives no snapshot. */
  noSnapshot?: boolean;
  /** The run has been under way before. */
  resumed?: boolean;
}

export const FINISH: Step = { kind: 'finish', phase: 'wrap-up' };
export const RESTORE_SCALING: Step = { kind: 'restore-scaling', phase: 'wrap-up' };

export const TIDY_UP: Step = { kind: 'tidy-up', phase: 'node' };
const VERIFY: Step = { kind: 'verify', phase: 'wrap-up' };

const changesOn = ({ controlPlane }: ControlPlaneNode) =>
  entriesOf(controlPlane.manifests).flatMap(([component, { after, placed }]) => (after && !placed ? component : []));

/** Static pods a node at a time, etcd's followers first, and then the DaemonSets a component at a time. */
function swapInPlace(controlPlane: ControlPlaneNode[], leader: string) {
  const leads = (node: ControlPlaneNode) => Number(node.controlPlane.etcd?.memberId === leader);
  const staticOn = (node: ControlPlaneNode) => changesOn(node).filter((each) => !isSelfHosted(node, each));
  const hosted = KUBERNETES.filter((each) =>
    controlPlane.some((node) => isSelfHosted(node, each) && changesOn(node).includes(each)),
  );
  return [
    ...controlPlane
      .filter((node) => staticOn(node).length > 0)
      .toSorted((a, b) => leads(a) - leads(b))
      .flatMap((node, index) => [
        ...changeControlPlane(node, staticOn(node), controlPlane.length === 1 ? 'forward' : undefined),
        checkHealth('control-plane', index === 0),
      ]),
    ...hosted.flatMap((component) => changeDaemonSet(controlPlane, component, 'forward')),
  ];
}

/** A new kubelet restarts static pods, so a control-plane node is out of service meanwhile. */
const upgradeKubelet = (node: NodeRecord): Step[] => [
  ...(['drain', 'leave-balancer', 'upgrade-kubelet', 'rejoin-balancer', 'uncordon'] as const).map((kind) =>
    stepsOn(node, 'node')(kind),
  ),
  checkHealth('node'),
];

/** One control-plane node goes, comes, or both. */
export interface Succession {
  /** The key of its group. */
  pool: string;
  /** Absent where the group has a vacancy already. */
  old?: { name: string; instanceId: string; dead?: boolean };
  surge: boolean;
}

/** A node leaves in this order and no other: its pods and their volumes, its load balancer, etcd, its instance, its Node. */
function replaceControlPlane({ pool, old, surge }: Succession, index: number): Step[] {
  const steps = (node: Succession['old'], ...kinds: StepKind[]) =>
    kinds.map(
      (kind): Step => ({
        kind,
        phase: 'replacement',
        pool,
        node: node && { name: node.name, instanceId: node.instanceId },
      }),
    );
  const coming = steps(surge ? old : undefined, 'launch-member', 'join-member', 'await-member');
  const going = old
    ? steps(old, ...when<StepKind>(!old.dead, 'drain', 'leave-balancer'), 'remove-member', 'retire-member')
    : [];
  return [...(surge ? [...coming, ...going] : [...going, ...coming]), checkHealth('replacement', index === 0)];
}

export const oldestFirst = <T extends { createdAt: string; name: string }>(nodes: T[]) =>
  nodes.toSorted((a, b) => a.createdAt.localeCompare(b.createdAt) || a.name.localeCompare(b.name));

/** The steps of one hop, in order. Whatever is at the target already is left out, so a second plan is empty. */
export function route(work: Work): Step[] {
  const { to, nodes, leader, configurationChanges, addons, staleImages, resumed = false } = work;
  const { pools = [], successions } = work;
  const rolls = ({ kubelet }: NodeRecord) => !work.kubeletsStay && !sameVersion(kubelet, to);
  const controlPlane = oldestFirst(nodes.filter(isControlPlane));
  const inPlace = successions ? [] : controlPlane;
  const swaps = swapInPlace(inPlace, leader);
  const setImages = (keys: string[], phase: Step['phase']) =>
    [...new Set(keys)].flatMap((pool) => when<Step>(staleImages.includes(pool), { kind: 'set-image', phase, pool }));
  const replacements = [
    ...setImages(
      (successions ?? []).map(({ pool }) => pool),
      'replacement',
    ),
    ...(successions ?? []).flatMap(replaceControlPlane),
  ];
  const onNodes = [
    ...oldestFirst(nodes).flatMap((node) =>
      when(Boolean(node.cordoned) && !rolls(node), stepsOn(node, 'node')('uncordon')),
    ),
    ...inPlace.filter(rolls).flatMap(upgradeKubelet),
    ...pools.flatMap(({ name: pool, strategy, waves }): Step[] => [
      ...setImages([pool], 'node'),
      ...when<Step>(waves > 0, {
        kind: strategy === 'replace' ? 'replace-pool' : 'upgrade-pool',
        phase: 'node',
        pool,
        waves,
      }),
    ]),
  ];
  const changesNodes =
    replacements.length > 0 || onNodes.some(({ kind }) => kind !== 'uncordon' && kind !== 'set-image');

  const lasting: Step[] = [
    // It also adds any RBAC that a node of the new version needs to join, or to get its configuration.
    ...when<Step>(swaps.length > 0 || configurationChanges || changesNodes, { kind: 'commit', phase: 'cluster' }),
    ...replacements,
    ...addons.map((addon): Step => ({ kind: 'upgrade-addon', phase: 'cluster', addon })),
    ...onNodes,
    ...when(changesNodes, TIDY_UP),
  ];
  const changes: Step[] = [
    ...swaps,
    ...when<Step>(swaps.length > 0, { kind: 'wait-for-mirrors', phase: 'control-plane' }),
    ...when(!work.provisional, ...lasting),
  ];
  // Auto Scaling gets its health checks back only once the cluster has been verified, and not between hops.
  const end = work.continues ? [PLAN] : [RESTORE_SCALING, FINISH];
  if (changes.length === 0) return resumed || work.provisional || work.continues ? [VERIFY, ...end] : [FINISH];
  return [
    ...when<Step>(resumed, { kind: 'carry-backups', phase: 'prepare' }),
    { kind: 'prepull', phase: 'prepare' },
    ...when<Step>(!work.noSnapshot, { kind: 'snapshot', phase: 'prepare' }),
    ...when<Step>(
      inPlace.some((node) => node.controlPlane.etcd?.securing),
      { kind: 'issue-certificates', phase: 'prepare' },
    ),
    { kind: 'suspend-scaling', phase: 'prepare' },
    ...changes,
    VERIFY,
    ...end,
  ];
}

/** The steps that restore a whole cluster from a snapshot. Nothing is stopped until every node has unpacked it. */
export const restoreRoute = (controlPlane: ControlPlaneNode[]): Step[] => [
  ...(
    [
      'carry-backups',
      'suspend-scaling',
      'unpack-snapshot',
      'stop-control-plane',
      'restore-etcd',
      'start-control-plane',
    ] as const
  ).map((kind): Step => ({ kind, phase: 'restore' })),
  ...controlPlane.map((node) => stepsOn(node, 'restore')('rejoin-balancer')),
  RESTORE_SCALING,
  FINISH,
];
