/**
 * With surge:     launching ─> ready ─> draining ─> retiring ─> terminating ─> leaving
 * Without:                     ready ─> draining ─> retiring ─> terminating ─> launching ─> leaving
 */

import { secondsSince } from '../../../core/duration.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { deleteNode, inheritLabelsAndTaints, isCordonedBy, setShield } from '../../clients/kubernetes/nodes.ts';
import { logger } from '../../runtime/lambda.ts';
import { giveUp, instanceToDiscard } from '../discarding.ts';
import { drainNode } from '../draining.ts';
import { join, lastWordsOf } from '../joining.ts';
import { makeRoom } from '../launching.ts';
import { nodeWith } from '../nodes-snapshot.ts';
import { awaitsAttaching, claim, newReplacement, obtain, unshield } from '../replacing.ts';
import { reset } from '../resetting.ts';
import { requireDiscardable, requireTerminable } from '../safeguards.ts';
import { isHeld, isLeaving, terminate } from '../terminating.ts';
import { kubeletWanted } from './outdated-nodes.ts';
import { empty, hasVanished, returnToService } from './shared-transitions.ts';
import type { Move, Strategy } from './strategy.ts';

const launching: Move = async (stage, turn) => {
  const { run, pool, api } = stage;
  const { replacement } = turn;
  if (turn.surge && hasVanished(stage, turn)) return 'discarding';
  // An autoscaler has taken the vacancy away, and its change stands.
  if (!turn.surge && replacement && !replacement.instanceId && !claim(stage, turn, replacement)) return 'leaving';

  const { instance, joined, lifecycle } = await obtain(stage, turn);
  const { id } = instance;
  if (!joined) {
    if (pool.join === 'replank') await join(stage, { name: id, instanceId: id }, turn);
    throw new NotYet(`${id} is running, and has not joined the cluster`);
  }
  const wanted = kubeletWanted(run, turn);
  if (!wanted.is(joined.kubelet))
    throw new StepFailed(`${id} joined with kubelet ${joined.kubelet}, not ${wanted.name}. Check the pool's AMI.`);
  await setShield(api, await inheritLabelsAndTaints(api, joined, nodeWith(stage, turn)), true);
  if (!joined.ready) throw new NotYet(`${id} has joined as ${joined.name}, and is not Ready`);
  if (lifecycle !== 'InService') throw new NotYet(`${id} is ${lifecycle} in its group`);
  return turn.surge ? 'ready' : 'leaving';
};

/** Until the old node is retired, either of the two may be taken away by somebody else. */
const unlessOvertaken =
  (next: Move): Move =>
  async (stage, turn) => {
    if (hasVanished(stage, turn)) return 'discarding';
    const replacement = stage.instances.get(turn.replacement?.instanceId ?? '');
    return turn.surge && isLeaving(replacement, stage.group) ? 'launching' : next(stage, turn);
  };

const ready: Move = async (stage, turn) => {
  await stage.requireHealth();
  await requireTerminable(stage, turn, turn.since);
  return 'draining';
};

/** This is the last state from which the old node can be put back. */
const draining: Move = async (stage, turn) => {
  await empty(stage, turn);
  await requireTerminable(stage, turn, turn.since);
  return 'retiring';
};

const retiring: Move = async (stage, turn) => {
  if (hasVanished(stage, turn)) {
    turn.notReset = true;
    // Somebody else has taken it, so there is no termination to give the replacement's capacity back with.
    return turn.surge ? 'discarding' : 'terminating';
  }
  await reset(stage, turn);
  return 'terminating';
};

const terminating: Move = async (stage, turn) => {
  await terminate(stage, turn.instanceId, turn.surge);
  if (turn.surge) return 'leaving';
  // What the group does about it shows only at the next look.
  if (!hasVanished(stage, turn)) throw new NotYet(`${turn.instanceId} is terminating`);
  turn.replacement = newReplacement(stage.run, turn.instanceId, turn.since);
  return 'launching';
};

const leaving: Move = async (stage, turn) => {
  const instance = stage.instances.get(turn.instanceId);
  if (instance && instance.state !== 'terminated') {
    if (!isHeld(instance, stage.group)) throw new NotYet(`${instance.id} is terminating`);
    // A lifecycle hook is waited for only while the kubelet could register the Node again, and never on the way back.
    if (turn.notReset && stage.direction === 'back') return unshield(stage, turn).then(() => 'kept');
    if (turn.notReset)
      throw new NotYet(`${instance.id} was not reset, so its Node is deleted only once its group has terminated it`);
  }
  await deleteNode(stage.api, turn);
  await unshield(stage, turn);
  return 'dropped';
};

/** A replacement may have been given pods, so it is drained like any other node. One that cannot be, or that holds data, stays. */
const discarding: Move = async (stage, turn) => {
  const instance = await instanceToDiscard(stage, turn);
  const { replacement, since } = turn;
  const node = nodeWith(stage, replacement?.node);
  if (replacement && node && !isLeaving(instance, stage.group)) {
    try {
      if (!isCordonedBy(node, stage.run.id)) await requireDiscardable(stage, replacement, node, since);
      await drainNode(stage, node, since, true);
      if (!replacement.givenUp) await requireDiscardable(stage, replacement, node, since);
    } catch (error) {
      const mayPass = error instanceof NotYet && secondsSince(since) < stage.run.settings.timeouts.drainSeconds;
      if (mayPass || !(error instanceof NotYet || error instanceof StepFailed)) throw error;
      logger.warn('A replacement stays in service', { node: node.name, reason: error.message });
      turn.failure = error.message;
      return 'returning';
    }
  }
  await giveUp(stage, turn, instance);
  if (turn.replacement?.node) await deleteNode(stage.api, turn.replacement.node);
  const old = stage.instances.get(turn.instanceId);
  // A hook may be holding it for somebody to drain, and deleting its Node would end its pods at once.
  if (!old || old.state === 'terminated') await deleteNode(stage.api, turn);
  else if (stage.direction === 'forward' && hasVanished(stage, turn)) throw new NotYet(`${old.id} is terminating`);
  if (turn.surge || stage.direction === 'forward' || stage.pool.join !== 'replank') return 'dropped';
  // Nobody else will join what the group launches next, so the vacancy is kept for a resume.
  turn.replacement = newReplacement(stage.run, turn.instanceId, turn.since);
  return 'launching';
};

/** The replacement stays for good. */
const returning: Move = async (stage, turn) => {
  const { node, instanceId = '' } = turn.replacement ?? {};
  if (node) await returnToService(stage, { ...turn, ...node, instanceId });
  await unshield(stage, turn);
  return 'dropped';
};

/** A run that parks keeps a replacement that works, for its resume. */
const putBack: Move = async (stage, turn) => {
  await returnToService(stage, turn);
  if (!turn.surge) return 'dropped';
  if (stage.run.outcome?.state !== 'parked') return 'discarding';
  await unshield(stage, turn);
  return turn.state === 'ready' ? 'kept' : 'ready';
};

export const REPLACING: Strategy = {
  begin: ({ run }, turn) =>
    turn.surge ? { ...turn, state: 'launching', replacement: newReplacement(run, turn.instanceId) } : turn,
  prepare: (stage, turns) =>
    makeRoom(
      stage.records,
      stage.requireGroup(),
      stage.direction === 'back' ? 0 : turns.filter((turn) => awaitsAttaching(stage, turn)).length,
    ),
  forward: {
    launching,
    ready: unlessOvertaken(ready),
    draining: unlessOvertaken(draining),
    retiring,
    terminating,
    leaving,
    discarding,
    returning,
  },
  back: {
    ready: putBack,
    draining: putBack,
    retiring,
    terminating,
    leaving,
    discarding,
    returning,
    async launching(stage, turn) {
      // Where the old node has gone, the pool needs the new one.
      if (!turn.surge && !turn.failure) return launching(stage, turn);
      if (!turn.surge && !turn.replacement?.instanceId) return stage.pool.join === 'replank' ? 'kept' : 'dropped';
      await returnToService(stage, turn);
      return 'discarding';
    },
  },
  async explain(stage, { state, replacement }) {
    const { instanceId, attached } = replacement ?? {};
    return state === 'launching' && instanceId && attached ? lastWordsOf(stage, { name: instanceId, instanceId }) : '';
  },
};
