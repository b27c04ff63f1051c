/**
 * With surge:     launching ─> ready ─> draining ─> retiring ─> terminating ─> leaving
 * Without:                     ready ─> draining ─> retiring ─> terminating ─> launching ─> leaving
 */

import { deleteNode, setShield } from '../../kubernetes/nodes.ts';
import { secondsSince } from '../../model/duration.ts';
import { messageOf, NotYet, StepFailed } from '../../model/errors.ts';
import { hopVersionOf } from '../../model/run.ts';
import { sameVersion } from '../../model/version.ts';
import { giveUp, instanceToDiscard } from '../../nodes/discarding.ts';
import { drainNode } from '../../nodes/draining.ts';
import { join, lastWordsOf } from '../../nodes/joining.ts';
import { makeRoom } from '../../nodes/launching.ts';
import { empty, hasVanished, returnToService } from '../../nodes/moves.ts';
import { awaitsAttaching, claim, newReplacement, obtain, unshield } from '../../nodes/replacing.ts';
import { nodeWith } from '../../nodes/scene.ts';
import type { Move, Strategy } from '../../nodes/strategy.ts';
import { isHeld, isLeaving, terminate } from '../../nodes/terminating.ts';

/** The instance goes whether or not kubeadm could tidy up, so it is not waited for any longer. */
const RESET_SECONDS = 150;

const launching: Move = async (stage, turn) => {
  const { run, pool, api } = stage;
  const { replacement } = turn;
  if (turn.surge && hasVanished(stage, turn)) return 'discarding';
  // An autoscaler has taken the vacancy away, and its change stands.
  if (!turn.surge && replacement && !replacement.instanceId && !claim(stage, turn, replacement)) return 'leaving';

  const { instance, joined, lifecycle } = await obtain(stage, turn);
  const { id } = instance;
  if (!joined) {
    if (pool.join === 'replank') await join(stage, { name: id, instanceId: id });
    throw new NotYet(`${id} is running, and has not joined the cluster`);
  }
  if (!sameVersion(joined.kubelet, hopVersionOf(run)))
    throw new StepFailed(
      `${id} joined with kubelet ${joined.kubelet}, not ${hopVersionOf(run)}. Check the pool's AMI.`,
    );
  await setShield(api, joined, true);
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

const retiring: Move = async (stage, turn) => {
  // Somebody else has taken it, so there is no termination to give the replacement's capacity back with.
  if (hasVanished(stage, turn)) return turn.surge ? 'discarding' : 'terminating';
  if (nodeWith(stage, turn)?.ready && secondsSince(turn.since) < RESET_SECONDS)
    await stage.hosts.run(turn, 'reset', {});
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
  // There is no need to wait for a hook: the node has been reset, so its kubelet cannot register again.
  if (instance && instance.state !== 'terminated' && !isHeld(instance, stage.group))
    throw new NotYet(`${instance.id} is terminating`);
  await deleteNode(stage.api, turn);
  await unshield(stage, turn);
  return 'dropped';
};

/** A replacement may have been given pods, so it is drained like any other node. One that cannot be stays. */
const discarding: Move = async (stage, turn) => {
  const instance = await instanceToDiscard(stage, turn);
  const node = nodeWith(stage, turn.replacement?.node);
  if (node && !isLeaving(instance, stage.group)) {
    try {
      await drainNode(stage, stage.api, node, turn.since, true);
    } catch (error) {
      if (error instanceof NotYet && secondsSince(turn.since) < stage.run.settings.timeouts.drainSeconds) throw error;
      turn.failure = messageOf(error);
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
    ...{ launching, retiring, terminating, leaving, discarding, returning },
    ready: unlessOvertaken((stage) => stage.requireHealth().then(() => 'draining')),
    draining: unlessOvertaken((stage, turn) => empty(stage, turn).then(() => 'retiring')),
  },
  back: {
    ...{ ready: putBack, draining: putBack, retiring, terminating, leaving, discarding, returning },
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
