import type { Order } from '../api/operator-actions.ts';
import { CALLS_PER_EXECUTION } from '../run/lease.ts';
import type { Run } from '../run/run.ts';
import { isIrreversible } from '../run/run.ts';
import { closing, halt, rolledBack, STILL_HALTED, type WayBack } from './after-failure.ts';
import { everythingBack } from './rollback.ts';
import type { Step } from './steps.ts';
import {
  endOfSuccession,
  nodeInHandBack,
  nodeStepBack,
  poolsBack,
  proofOfHealth,
  rejoining,
  successionBack,
  swapsIn,
  type Wreck,
  withCordonsLifted,
} from './undoing.ts';

/** Why a run stops although nothing has failed. */
export type Stop = 'pause' | 'window' | 'interruption' | 'abort' | 'rollback';

/** Whether dropping a step half way is as safe as finishing its node, and sooner. */
const canBeDropped = ({ phase, kind }: Step) =>
  swapsIn(phase) || ['drain', 'check-health', 'launch-member', 'replace-pool', 'upgrade-pool'].includes(kind);

const isPastWindow = ({ windowClosesAt }: Run) =>
  windowClosesAt !== undefined && Date.now() >= Date.parse(windowClosesAt);

/** Why a run is to begin no other node, if it is not to. A rollback that the run outran becomes a pause. */
export function whyRest(run: Run, order?: Order) {
  if (order?.verb === 'pause' || order?.verb === 'rollback') return 'pause';
  return isPastWindow(run) ? 'window' : undefined;
}

/** The stop that a running run is to make at this very point, if any. */
export function stopDue(run: Run, order?: Order): Stop | undefined {
  const { position, interrupted } = run;
  const { step, direction, atRest } = position;
  // These are on their way to an end already.
  if (direction === 'back' || step.phase === 'wrap-up' || step.phase === 'restore') return undefined;
  if (
    order?.verb === 'rollback' &&
    !isIrreversible(run) &&
    (!run.noReturn.cluster || atRest || canBeDropped(step) || step.phase === 'prepare')
  )
    return 'rollback';
  const isAtRest = atRest || step.phase === 'prepare';
  if (order?.verb === 'abort' || interrupted) {
    const stop = order?.verb === 'abort' ? 'abort' : 'interruption';
    return isAtRest || canBeDropped(step) ? stop : undefined;
  }
  const stop = isAtRest ? whyRest(run, order) : undefined;
  // The plan sees to windows itself, and these two steps only finish what the last node began.
  return stop === 'window' && ['plan', 'check-health', 'wait-for-mirrors'].includes(step.kind) ? undefined : stop;
}

/** A resume that finds its run going forwards has only taken back a pause, and must not lie in wait for a later stop. */
export const isSpent = (order: Order | undefined, { position, interrupted }: Run): order is Order =>
  order?.verb === 'resume' && position.direction === 'forward' && !interrupted;

/** Never while a manifest may be withheld, since the next execution can be a minute in coming. */
export const isHandOverDue = ({ lease, position: { atRest, step } }: Run) =>
  (lease?.calls ?? 0) >= CALLS_PER_EXECUTION &&
  step.kind !== 'finish' &&
  step.phase !== 'restore' &&
  (atRest === true || (step.phase !== 'control-plane' && step.kind !== 'remove-member'));

function comeToRest(wreck: Wreck) {
  const { at } = wreck;
  if (swapsIn(at?.phase) || wreck.nodes.some(({ standIns }) => standIns?.length)) return nodeInHandBack(wreck);
  if (at?.phase === 'replacement') return successionBack(wreck).steps;
  if (at?.phase === 'node') return nodeStepBack(at, wreck).steps;
  return [
    ...wreck.nodes.flatMap((node) => rejoining(node, 'node')),
    ...poolsBack(wreck),
    ...endOfSuccession(wreck, 'replacement'),
  ];
}

const WHY_PARKED = {
  pause: 'Paused on request.',
  window: 'The maintenance window has closed, and the run goes on by itself in the next.',
  interruption: 'The run lost its execution.',
};
const AT_REST = 'No node is left half changed.';

/** The steps by which a run makes a stop, and how it then ends. */
export function wayToStop(stop: Stop, wreck: Wreck): WayBack {
  switch (stop) {
    case 'rollback':
      return rolledBack(wreck, [...everythingBack(wreck), ...proofOfHealth(wreck)]);
    case 'abort':
      return closing(
        'aborted',
        'Aborted on request. What was upgraded stays upgraded.',
        withCordonsLifted(comeToRest(wreck), wreck),
      );
    default:
      return wreck.halted ? halt(STILL_HALTED) : closing('parked', `${WHY_PARKED[stop]} ${AT_REST}`, comeToRest(wreck));
  }
}
