/**
 * With surge:     launching ─> ready ─> draining ─> retiring ─> terminating ─> leaving
 * Without:                     ready ─> draining ─> retiring ─> terminating ─> launching ─> leaving
 */

import { shortDrainSecondsOf } from '../../../core/api/cluster-settings.ts';
import { hooksAt } from '../../../core/api/hooks.ts';
import { secondsSince } from '../../../core/duration.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { upgradedNodeOf } from '../../../core/run/pool-rollout.ts';
import {
  deleteNode,
  inheritLabelsAndTaints,
  isCordonedBy,
  setScaleDownProtection,
} from '../../clients/kubernetes/nodes.ts';
import { logger } from '../../runtime/lambda.ts';
import { findNodeByUid } from '../context.ts';
import { instanceToDiscard, terminateReplacement } from '../discarding.ts';
import { drainNode } from '../draining.ts';
import { join, kubeletLogOf } from '../joining.ts';
import { raiseMaximumSize } from '../launching.ts';
import {
  awaitsAttaching,
  claimLaunchedInstance,
  newReplacement,
  obtainReplacement,
  removeScaleInProtection,
} from '../replacing.ts';
import { reset } from '../resetting.ts';
import { requireDiscardable, requireTerminable } from '../safeguards.ts';
import { isHeldByLifecycle, isTerminatingOrGone, terminate } from '../terminating.ts';
import { callHooksFor, drainAndDeregister, isOldNodeGone, returnToService } from './shared-transitions.ts';
import type { PoolContext, Strategy, Transition } from './strategy.ts';

const isParkingWithHooks = ({ run, step }: PoolContext) =>
  run.outcome?.state === 'parked' && hooksAt(run.settings, 'after-node-ready', step.pool).length > 0;

const launching: Transition = async (context, upgrade) => {
  const { pool, api } = context;
  const { replacement } = upgrade;
  if (upgrade.surge && isOldNodeGone(context, upgrade)) return 'discarding';
  // An autoscaler has lowered the desired capacity, so no replacement will come. Its change is kept.
  if (!upgrade.surge && replacement && !replacement.instanceId && !claimLaunchedInstance(context, upgrade, replacement))
    return 'leaving';

  const { instance, joined, lifecycle } = await obtainReplacement(context, upgrade);
  const { id } = instance;
  const wanted = context.goal.kubelet(upgrade);
  if (!joined) {
    if (pool.join === 'replank') await join(context, { name: id, instanceId: id }, wanted);
    throw new NotYet(`${id} is running, and has not joined the cluster`);
  }

  if (!wanted.is(joined.kubelet))
    throw new StepFailed(`${id} joined with kubelet ${joined.kubelet}, not ${wanted.name}. Check the pool's AMI.`);
  await setScaleDownProtection(api, await inheritLabelsAndTaints(api, joined, findNodeByUid(context, upgrade)), true);
  if (!joined.ready) throw new NotYet(`${id} has joined as ${joined.name}, and is not Ready`);
  if (lifecycle !== 'InService') throw new NotYet(`${id} is ${lifecycle} in its group`);
  if (context.direction === 'back') upgrade.owesHooks = isParkingWithHooks(context);
  else await callHooksFor(context, 'after-node-ready', { name: joined.name, instanceId: id });
  return upgrade.surge ? 'ready' : 'leaving';
};

/** Until the old node is retired, somebody else may terminate the old instance or its replacement. */
const unlessTerminated =
  (next: Transition): Transition =>
  async (context, upgrade) => {
    if (isOldNodeGone(context, upgrade)) return 'discarding';
    const replacement = context.instances.get(upgrade.replacement?.instanceId ?? '');
    return upgrade.surge && isTerminatingOrGone(replacement, context.group) ? 'launching' : next(context, upgrade);
  };

const ready: Transition = async (context, upgrade) => {
  await context.requireHealth();
  await requireTerminable(context, upgrade, upgrade.since);
  await callHooksFor(context, 'before-drain', upgrade);
  return 'draining';
};

/** This is the last state from which the old node can be put back. */
const draining: Transition = async (context, upgrade) => {
  await drainAndDeregister(context, upgrade);
  await requireTerminable(context, upgrade, upgrade.since);
  return 'retiring';
};

const retiring: Transition = async (context, upgrade) => {
  if (isOldNodeGone(context, upgrade)) {
    upgrade.notReset = true;
    // Somebody else terminated the old instance, so the extra capacity can only be returned with the replacement.
    return upgrade.surge ? 'discarding' : 'terminating';
  }
  await reset(context, upgrade);
  return 'terminating';
};

const terminating: Transition = async (context, upgrade) => {
  await terminate(context, upgrade.instanceId, upgrade.surge);
  if (upgrade.surge) return 'leaving';
  // The group's reaction shows only at the next poll.
  if (!isOldNodeGone(context, upgrade)) throw new NotYet(`${upgrade.instanceId} is terminating`);
  upgrade.replacement = newReplacement(context.run, upgrade.instanceId, upgrade.since);
  return 'launching';
};

const leaving: Transition = async (context, upgrade) => {
  const instance = context.instances.get(upgrade.instanceId);
  if (instance && instance.state !== 'terminated') {
    if (!isHeldByLifecycle(instance, context.group)) throw new NotYet(`${instance.id} is terminating`);
    // Wait for a lifecycle hook only while the kubelet could register the Node again, and never when undoing.
    if (upgrade.notReset && context.direction === 'back')
      return removeScaleInProtection(context, upgrade).then(() => 'kept');
    if (upgrade.notReset)
      throw new NotYet(`${instance.id} was not reset, so its Node is deleted only once its group has terminated it`);
  }
  await deleteNode(context.api, upgrade);
  await removeScaleInProtection(context, upgrade);
  return upgrade.owesHooks ? 'calling-hooks' : 'dropped';
};

const callingHooks: Transition = async (context, upgrade) => {
  const node = upgradedNodeOf(upgrade);
  if (node && findNodeByUid(context, upgrade.replacement?.node)) await callHooksFor(context, 'after-node-ready', node);
  return 'dropped';
};

/** A replacement may already run pods, so it is drained first. It stays if it cannot be drained or if it holds data. */
const discarding: Transition = async (context, upgrade) => {
  const instance = await instanceToDiscard(context, upgrade);
  const { replacement, since } = upgrade;
  const node = findNodeByUid(context, replacement?.node);
  if (replacement && node && !isTerminatingOrGone(instance, context.group)) {
    try {
      if (!isCordonedBy(node, context.run.id)) await requireDiscardable(context, replacement, node, since);
      await drainNode(context, node, since, true);
      if (!replacement.givenUp) await requireDiscardable(context, replacement, node, since);
    } catch (error) {
      const isTemporary = error instanceof NotYet && secondsSince(since) < shortDrainSecondsOf(context.run.settings);
      if (isTemporary || !(error instanceof NotYet || error instanceof StepFailed)) throw error;
      logger.warn('A replacement stays in service', { node: node.name, reason: error.message });
      upgrade.failure = error.message;
      return 'returning';
    }
  }
  await terminateReplacement(context, upgrade, instance);
  if (upgrade.replacement?.node) await deleteNode(context.api, upgrade.replacement.node);
  const old = context.instances.get(upgrade.instanceId);
  // A lifecycle hook may be holding the old instance for a drain, and deleting its Node would end its pods at once.
  if (!old || old.state === 'terminated') await deleteNode(context.api, upgrade);
  else if (context.direction === 'forward' && isOldNodeGone(context, upgrade))
    throw new NotYet(`${old.id} is terminating`);
  if (upgrade.surge || context.direction === 'forward' || context.pool.join !== 'replank') return 'dropped';
  // Only replank joins the next instance that the group launches, so the node upgrade is kept for a resume.
  upgrade.replacement = newReplacement(context.run, upgrade.instanceId, upgrade.since);
  return 'launching';
};

/** Returns a replacement that could not be discarded to service, permanently. */
const returning: Transition = async (context, upgrade) => {
  const { node, instanceId = '' } = upgrade.replacement ?? {};
  if (node) await returnToService(context, { ...upgrade, ...node, instanceId });
  await removeScaleInProtection(context, upgrade);
  return 'dropped';
};

/** Returns the old node to service. A run that parks keeps a working replacement, for its resume. */
const putBack: Transition = async (context, upgrade) => {
  await returnToService(context, upgrade);
  if (!upgrade.surge) return 'dropped';
  if (context.run.outcome?.state !== 'parked') return 'discarding';
  await removeScaleInProtection(context, upgrade);
  return upgrade.state === 'ready' ? 'kept' : 'ready';
};

export const REPLACING: Strategy = {
  begin: ({ run }, upgrade) =>
    upgrade.surge ? { ...upgrade, state: 'launching', replacement: newReplacement(run, upgrade.instanceId) } : upgrade,
  prepare: (context, upgrades) =>
    raiseMaximumSize(
      context.records,
      context.requireGroup(),
      context.direction === 'back' ? 0 : upgrades.filter((upgrade) => awaitsAttaching(context, upgrade)).length,
    ),
  forward: {
    launching,
    ready: unlessTerminated(ready),
    draining: unlessTerminated(draining),
    retiring,
    terminating,
    leaving,
    discarding,
    returning,
    'calling-hooks': callingHooks,
  },
  back: {
    'calling-hooks': async (context) => (isParkingWithHooks(context) ? 'kept' : 'dropped'),
    ready: putBack,
    draining: putBack,
    retiring,
    terminating,
    leaving,
    discarding,
    returning,
    async launching(context, upgrade) {
      // Without surge the old node is already gone, so the pool needs the replacement.
      if (!upgrade.surge && !upgrade.failure) return launching(context, upgrade);
      if (!upgrade.surge && !upgrade.replacement?.instanceId)
        return context.pool.join === 'replank' ? 'kept' : 'dropped';
      await returnToService(context, upgrade);
      return 'discarding';
    },
  },
  async explain(context, { state, replacement }) {
    const { instanceId, attached } = replacement ?? {};
    return state === 'launching' && instanceId && attached
      ? kubeletLogOf(context, { name: instanceId, instanceId })
      : '';
  },
};
