/** The steps that undo unfinished work on kubelets, pools and replaced control-plane nodes. */
import { onlyIf } from '../../lists.ts';
import type { NodeRecord } from '../../run/records.ts';
import { endUnfinishedReplacement, unfinishedReplacementOf } from '../control-plane-replacement.ts';
import { expand } from '../sequence.ts';
import { type Phase, type Step, stepOn } from '../steps.ts';
import { STOPPED_BETWEEN_NODES } from './outcome.ts';
import type { Wreck } from './progress.ts';

/** Returns a node to its load balancer, if the run took it out. */
export const rejoining = (node: NodeRecord, phase: Phase) =>
  onlyIf(node.outOfService === true, stepOn(node, phase, 'rejoin-balancer'));

export const removeTaints = ({ untidy = false }: Wreck) => onlyIf<Step>(untidy, { kind: 'tidy-up', phase: 'node' });

/** If no node from a new AMI has become Ready, the Auto Scaling group gets its old AMI back, since the group may launch at any time. */
function undoUnverifiedAmis({ at, finished, windows = [] }: Wreck) {
  const set = [...finished, at].flatMap((step) => (step?.kind === 'set-image' ? step : []));
  return [...new Map(set.map((step) => [step.pool, step])).values()].filter(
    (step) => !windows.some(({ pool, proven }) => pool === step.pool && proven),
  );
}

/** Ends the pools' unfinished node upgrades. The AMI goes first, so that a group does not launch from it again. */
export const poolsBack = (progress: Wreck): Step[] => [
  ...undoUnverifiedAmis(progress),
  ...(progress.windows ?? []).flatMap(({ pool, kind, turns }): Step[] =>
    kind && turns.length > 0 ? [{ kind, phase: 'node', pool }] : [],
  ),
  ...removeTaints(progress),
];

/** What a step on a node or a pool leaves to be undone, and what the operator is told afterwards. */
export function nodeStepBack(at: Step, progress: Wreck) {
  const node = progress.nodes.find(({ instanceId }) => instanceId === at.node?.instanceId);
  if (!node) return { message: STOPPED_BETWEEN_NODES, steps: poolsBack(progress) };
  return {
    message: `${node.name} is back in service.`,
    steps: [
      ...onlyIf(at.kind === 'upgrade-kubelet', stepOn(node, 'node', 'upgrade-kubelet')),
      ...rejoining(node, 'node'),
      stepOn(node, 'node', 'uncordon'),
      ...poolsBack(progress),
    ],
  };
}

/** The replacement of a control-plane node that the run has begun and not finished, as a list of one or none. */
export const unfinishedReplacementsIn = ({ windows = [] }: Wreck, phase: Phase) =>
  windows
    .flatMap(({ kind, pool, turns: [upgrade] }) =>
      !kind && upgrade ? unfinishedReplacementOf(phase, pool, upgrade) : [],
    )
    .slice(0, 1);

export const endOfSuccession = (progress: Wreck) =>
  unfinishedReplacementsIn(progress, 'replacement').flatMap((each) => expand(endUnfinishedReplacement, each));

/** `hasOriginalNodes` is true if the control plane will then have the nodes that the run began with. */
export function successionBack(progress: Wreck) {
  const { at, nodes, finished, reached, resumed } = progress;
  const end = endOfSuccession(progress);
  if (end[0]?.kind === 'remove-member') return { hasOriginalNodes: false, steps: [...end, ...poolsBack(progress)] };
  const old = nodes.find(({ instanceId }) => instanceId === at?.node?.instanceId);
  // A later attempt has saved only the configuration that an earlier attempt left, and so cannot restore the original.
  const isFirstAttempt = reached ? finished.filter(({ kind }) => kind === 'plan').length === 1 : !resumed;
  const hasChangedMembers = finished.some(
    ({ kind, node }) => kind === 'retire-member' || (kind === 'await-member' && !node),
  );
  return {
    hasOriginalNodes: isFirstAttempt && !hasChangedMembers,
    steps: [
      ...(old ? rejoining(old, 'node') : []),
      ...(old?.cordoned ? [stepOn(old, 'node', 'uncordon')] : []),
      ...poolsBack(progress),
      ...end,
    ],
  };
}

/** Adds an uncordon for each node that the run has cordoned and these steps leave cordoned. */
export function withCordonsLifted(steps: Step[], { nodes }: Wreck) {
  const uncordoned = steps.filter(({ kind }) => kind === 'uncordon').map(({ node }) => node?.instanceId);
  const left = nodes.filter(({ cordoned, instanceId }) => cordoned && !uncordoned.includes(instanceId));
  return [...steps, ...left.map((node) => stepOn(node, 'node', 'uncordon'))];
}
