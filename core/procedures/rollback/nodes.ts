/** The steps that undo unfinished work on kubelets, pools and replaced control-plane nodes. */
import { onlyIf } from '../../lists.ts';
import type { NodeRecord } from '../../run/records.ts';
import { endUnfinishedReplacement, unfinishedReplacementOf } from '../control-plane-replacement.ts';
import { expand } from '../sequence.ts';
import { type Phase, type Step, stepOn } from '../steps.ts';
import { STOPPED_BETWEEN_NODES } from './outcome.ts';
import { nodeOf, type RunProgress } from './progress.ts';

/** Returns a node to its load balancer, if the run took it out. */
export const rejoinIfOutOfService = (node: NodeRecord, phase: Phase) =>
  onlyIf(node.outOfService === true, stepOn(node, phase, 'rejoin-balancer'));

export const removeTaints = ({ needsCleanup = false }: RunProgress) =>
  onlyIf<Step>(needsCleanup, { kind: 'tidy-up', phase: 'node' });

/** If no node from a new AMI has become Ready, the Auto Scaling group gets its old AMI back, since the group may launch at any time. */
function undoUnverifiedAmis({ currentStep, finished, poolRollouts = [] }: RunProgress) {
  const set = [...finished, currentStep].flatMap((step) => (step?.kind === 'set-image' ? step : []));
  return [...new Map(set.map((step) => [step.pool, step])).values()].filter(
    (step) => !poolRollouts.some(({ pool, proven }) => pool === step.pool && proven),
  );
}

/** Ends the pools' unfinished node upgrades. The AMI goes first, so that a group does not launch from it again. */
export const undoUnfinishedPools = (progress: RunProgress): Step[] => [
  ...undoUnverifiedAmis(progress),
  ...(progress.poolRollouts ?? []).flatMap(({ pool, kind, turns }): Step[] =>
    kind && turns.length > 0 ? [{ kind, phase: 'node', pool }] : [],
  ),
  ...removeTaints(progress),
];

/** What a step on a node or a pool leaves to be undone, and what the operator is told afterwards. */
export function undoNodeStep(currentStep: Step, progress: RunProgress) {
  const node = nodeOf(progress, currentStep);
  if (!node) return { message: STOPPED_BETWEEN_NODES, steps: undoUnfinishedPools(progress) };
  return {
    message: `${node.name} is back in service.`,
    steps: [
      ...onlyIf(currentStep.kind === 'upgrade-kubelet', stepOn(node, 'node', 'upgrade-kubelet')),
      ...rejoinIfOutOfService(node, 'node'),
      stepOn(node, 'node', 'uncordon'),
      ...undoUnfinishedPools(progress),
    ],
  };
}

/** The replacement of a control-plane node that the run has begun and not finished, as a list of one or none. */
export const unfinishedReplacementsIn = ({ poolRollouts = [] }: RunProgress, phase: Phase) =>
  poolRollouts
    .flatMap(({ kind, pool, turns: [upgrade] }) =>
      !kind && upgrade ? unfinishedReplacementOf(phase, pool, upgrade) : [],
    )
    .slice(0, 1);

export const endUnfinishedReplacements = (progress: RunProgress) =>
  unfinishedReplacementsIn(progress, 'replacement').flatMap((each) => expand(endUnfinishedReplacement, each));

/** `hasOriginalNodes` is true if the control plane will then have the nodes that the run began with. */
export function undoControlPlaneReplacement(progress: RunProgress) {
  const { currentStep, finished, reached, resumed } = progress;
  const end = endUnfinishedReplacements(progress);
  if (end[0]?.kind === 'remove-member')
    return { hasOriginalNodes: false, steps: [...end, ...undoUnfinishedPools(progress)] };
  const old = nodeOf(progress, currentStep);
  // A later attempt has saved only the configuration that an earlier attempt left, and so cannot restore the original.
  const isFirstAttempt = reached ? finished.filter(({ kind }) => kind === 'plan').length === 1 : !resumed;
  const hasChangedMembers = finished.some(
    ({ kind, node }) => kind === 'retire-member' || (kind === 'await-member' && !node),
  );
  return {
    hasOriginalNodes: isFirstAttempt && !hasChangedMembers,
    steps: [
      ...(old ? rejoinIfOutOfService(old, 'node') : []),
      ...(old?.cordoned ? [stepOn(old, 'node', 'uncordon')] : []),
      ...undoUnfinishedPools(progress),
      ...end,
    ],
  };
}

/** Adds an uncordon for each node that the run has cordoned and these steps leave cordoned. */
export function withUncordons(steps: Step[], { nodes }: RunProgress) {
  const uncordoned = steps.filter(({ kind }) => kind === 'uncordon').map(({ node }) => node?.instanceId);
  const left = nodes.filter(({ cordoned, instanceId }) => cordoned && !uncordoned.includes(instanceId));
  return [...steps, ...left.map((node) => stepOn(node, 'node', 'uncordon'))];
}
