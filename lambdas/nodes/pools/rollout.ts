/** Upgrades a pool: one canary node first, and then as many nodes at a time as the pool's limits allow. */

import { once } from 'es-toolkit';
import { hooksAt } from '../../../core/api/hooks.ts';
import { limitsOf, poolNamed } from '../../../core/api/pool.ts';
import { reconfiguresKubelets } from '../../../core/api/scope.ts';
import { secondsSince } from '../../../core/duration.ts';
import type { Step } from '../../../core/procedures/steps.ts';
import { whyPause } from '../../../core/procedures/stopping.ts';
import { oldestFirst } from '../../../core/procedures/upgrade-facts.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import {
  afterGateCheck,
  awaitsOnlyLongDrains,
  freeSlotIn,
  isSoaking,
  type NodeUpgrade,
  type PoolRollout,
} from '../../../core/run/pool-rollout.ts';
import type { Run } from '../../../core/run/run.ts';
import { isTerminating } from '../../clients/ec2/groups.ts';
import { nameOfTemplate } from '../../clients/ec2/templates.ts';
import { callHooks } from '../../hooks/hooks.ts';
import { done, type StepContext, waiting } from '../../runtime/step.ts';
import { loadNodesContext, type NodesContext } from '../context.ts';
import { requireHealth, requireTimeToSoak, stayedRed } from '../health.ts';
import { classify } from './faults.ts';
import { loadPoolGoal, taintOutdated, type Worker, workersIn } from './outdated-nodes.ts';
import { loadRollout } from './rollout-record.ts';
import { type PollResult, type PoolContext, runTransitions, type Strategy } from './strategy.ts';

/** Further nodes start at the next poll, so that a large surge stays within EC2's request rate. */
const MAX_STARTED_PER_POLL = 10;
/** Each poll lists every Node, so a large cluster is polled less often. */
const NODES_LISTED_PER_SECOND = 500;
const MAX_NAMED = 10;

/** Returns a check of the health gates that runs once per poll, however many node upgrades call it. */
const healthGatesOf = (context: NodesContext, rollout: PoolRollout) =>
  once(async () => {
    const { settings } = context.run;
    const { healthSeconds } = settings.timeouts;
    const { soakSeconds } = settings.gates;
    const upgrading = new Set(
      rollout.turns.flatMap(({ uid, state, replacement }) => [
        ...(state === 'launching' ? [replacement?.node?.uid] : []),
        ...(state === 'ready' ? [] : [uid]),
      ]),
    );
    try {
      await requireHealth(
        context,
        context.api,
        context.nodes.filter((node) => !upgrading.has(node.uid) && context.instanceOf(node)),
        rollout.turns.length,
      );
      Object.assign(rollout, afterGateCheck(rollout, true, soakSeconds));
    } catch (error) {
      if (!(error instanceof NotYet)) throw error;
      Object.assign(rollout, afterGateCheck(rollout, false, soakSeconds));
      const { redSince = '', canaryAt = '' } = rollout;
      if (secondsSince(redSince) > healthSeconds) throw stayedRed(healthSeconds, error.message);
      if (isSoaking(rollout, soakSeconds)) requireTimeToSoak(settings, canaryAt, error.message);
      throw error;
    }
  });

/** The pool's nodes whose upgrade has not started, in order. */
function pendingAmong(poolNodes: Worker[], { turns: upgrades }: PoolRollout, { group }: NodesContext) {
  const upgrading = new Set(upgrades.flatMap(({ instanceId, replacement }) => [instanceId, replacement?.instanceId]));
  return oldestFirst(
    poolNodes.filter(
      ({ isOutdated, instanceId }) => isOutdated && !upgrading.has(instanceId) && !isTerminating(instanceId, group),
    ),
  );
}

/** The pool size on which percentages are based. A node and its replacement count as one node. */
function sizeOf(poolNodes: Worker[], { turns: upgrades }: PoolRollout) {
  const ids = new Set<string | undefined>(poolNodes.map(({ instanceId }) => instanceId));
  const pairs = upgrades.filter(
    ({ instanceId, replacement }) => ids.has(instanceId) && ids.has(replacement?.instanceId),
  );
  return poolNodes.length - pairs.length;
}

function newUpgrade({ name, uid, instanceId, kubelet }: Worker, surge: boolean, { reverts }: Step): NodeUpgrade {
  return { name, uid, instanceId, kubelet, surge, reverts, state: 'ready', since: new Date().toISOString() };
}

const templateNameIn = (context: NodesContext) => context.template().then(nameOfTemplate);

/**
 * Whether a rollback has something older to give the pool's nodes. If somebody else gave the group its new AMI, or it got
 * none, the rollback had no older launch template version to put back.
 */
async function canRevert(context: PoolContext, { provenTemplate }: PoolRollout) {
  const isSameTemplate = provenTemplate && provenTemplate === (await templateNameIn(context));
  const { kind, hop } = context.run;
  if (isSameTemplate && (context.goal.isDowngrade || (kind === 'upgrade' && hop?.kind === 'pools')))
    throw new StepFailed(
      `${context.requireGroup().name} still launches ${provenTemplate}, from which its upgraded nodes came. Give it a launch template for the old version, and roll back again.`,
    );
  return !isSameTemplate || reconfiguresKubelets(context.run.intent);
}

function leaveNewNodes({ outcome }: Run, pool: string) {
  const why = 'since their group has no older launch template version';
  const message = `${outcome?.message}\nThe new nodes of the pool ${pool} stay, ${why}.`;
  return done(`the new nodes stay, ${why}`, { outcome: outcome && { ...outcome, message } });
}

/** Adds a fault to a poll's result, as a reason to wait or as a failure. */
function note(result: PollResult, error: unknown, subject: string) {
  const fault = classify(error, subject);
  result[fault instanceof StepFailed ? 'failures' : 'reasons'].push(fault.message);
}

/** Returns a function that tells whether the canary has soaked and its hooks have passed. It calls them once per poll. */
function canaryCheckOf(context: PoolContext, rollout: PoolRollout, result: PollResult) {
  const { pool } = rollout;
  const haveHooksPassed = once(() =>
    callHooks(context, 'after-canary', { node: rollout.canary, pool }).then(
      () => true,
      (error: unknown) => void note(result, error, `the canary of ${pool}`),
    ),
  );
  return async () =>
    rollout.canaryAt !== undefined &&
    !isSoaking(rollout, context.run.settings.gates.soakSeconds) &&
    (!rollout.canary || (await haveHooksPassed()) === true);
}

export const rollPool = (strategy: Strategy) => async (stepContext: StepContext) => {
  const { run, records, step } = stepContext;
  const polledAt = new Date().toISOString();
  // A rollback (`reverts`) takes upgraded nodes through the forward transitions. It skips the health gates, because a
  // red gate may be the reason for the rollback.
  const direction = step.reverts ? 'forward' : stepContext.direction;
  const isUpgrading = stepContext.direction === 'forward';
  const context = { ...stepContext, direction };
  const { pool: name = '' } = step;
  const result: PollResult = { reasons: [], failures: [], completed: [] };
  const { rollout, save } = await loadRollout(context, name, result);
  const nodesContext = await loadNodesContext(context, rollout, 0);
  if (step.reverts) rollout.revertsSince ??= run.position.since;
  if (isUpgrading) rollout.revertsSince = undefined;
  const goal = await loadPoolGoal(nodesContext, rollout.revertsSince);
  const workers = workersIn(nodesContext, goal);
  if (isUpgrading) await taintOutdated(nodesContext, workers);
  const requireHealth = isUpgrading ? healthGatesOf(nodesContext, rollout) : async () => {};
  const poolContext = { ...nodesContext, pool: poolNamed(run.settings.pools, name), goal, requireHealth };

  const poolNodes = workers.filter(({ pool }) => pool === name);
  const pending = direction === 'back' ? [] : pendingAmong(poolNodes, rollout, nodesContext);
  const limits = limitsOf(poolContext.pool, sizeOf(poolNodes, rollout));
  const isPausing = isUpgrading && pending.length > 0 && whyPause(run, await records.pendingAction(run)) !== undefined;
  const soakSeconds = isUpgrading ? run.settings.gates.soakSeconds : 0;
  if (step.reverts && pending.length > 0 && !(await canRevert(poolContext, rollout))) return leaveNewNodes(run, name);
  const hasPassedCanary = canaryCheckOf(poolContext, rollout, result);
  const mayBeginNode = async () =>
    !isUpgrading || (!isPausing && (!rollout.canaryAt || ((await hasPassedCanary()) && !run.intent.stopAfter)));
  await strategy.prepare?.(poolContext, rollout.turns);
  let begun = 0;
  let active = rollout.turns.filter(({ stuck }) => !stuck);
  while (result.failures.length === 0) {
    // A canary that has just been finished is saved before its hooks are called.
    if (result.completed.length > 0) await save();
    for (; begun < MAX_STARTED_PER_POLL && (await mayBeginNode()); begun++) {
      const room = freeSlotIn(rollout, limits, soakSeconds);
      const node = room && pending.shift();
      if (!node) break;
      const upgrade = strategy.begin(poolContext, newUpgrade(node, room === 'surge', step));
      rollout.turns.push(upgrade);
      active.push(upgrade);
    }
    if (active.length === 0) break;
    await save();
    active = await runTransitions(poolContext, strategy, rollout, active, result);
  }

  // The health gates are also checked during a soak, and after the last node.
  const isIdle = rollout.turns.every(({ state }) => state === 'leaving');
  const watchesGates = isSoaking(rollout, soakSeconds) || (isIdle && !isPausing);
  if (isUpgrading && result.failures.length === 0 && watchesGates)
    await poolContext.requireHealth().catch((error: unknown) => note(result, error, `the health gates of ${name}`));
  await save();
  const isPastCanary = isUpgrading && result.failures.length === 0 && (await hasPassedCanary());
  const consequence = isPastCanary ? { hasPassedCanary: true } : undefined;
  if (isUpgrading && rollout.proven && !rollout.provenTemplate) {
    rollout.provenTemplate = await templateNameIn(nodesContext);
    await save();
  }
  if (result.failures[0]) throw new StepFailed(result.failures[0]);
  const stuck = rollout.turns.filter((upgrade) => upgrade.stuck);
  if (stuck.length > 0 && result.reasons.length === 0) throw notPutBack(stuck);
  // A last node that is also the canary is not soaked, unless something is to follow its soak.
  const isCanaryAwaited = run.intent.stopAfter || hooksAt(run.settings, 'after-canary', name).length > 0;
  const isOver = pending.length === 0 && !(isCanaryAwaited && isSoaking(rollout, soakSeconds));
  if (result.reasons.length === 0 && isOver) return done(noteOf(rollout, direction), consequence);

  const left = pending.length + rollout.turns.filter(({ state }) => state !== 'leaving').length;
  const isStopping = isPausing || (isPastCanary && run.intent.stopAfter !== undefined);
  const [reason = isStopping ? 'the run is pausing' : 'the canary is soaking', ...others] = result.reasons;
  return {
    ...waiting(
      `${rollout.finished} of ${rollout.finished + left} nodes are done; ${reason}${others.length > 0 ? `; and ${others.length} more` : ''}`,
      rollout.revision,
      consequence,
    ),
    atRest: isStopping && rollout.turns.length === 0,
    awaitsLongDrain: (isUpgrading && awaitsOnlyLongDrains(rollout, run.settings.timeouts.drainSeconds)) || undefined,
    pauseSeconds: nodesContext.nodes.length / NODES_LISTED_PER_SECOND - secondsSince(polledAt),
  };
};

function notPutBack(stuck: NodeUpgrade[]) {
  const lines = stuck.slice(0, MAX_NAMED).map(({ name, failure }) => `${name}: ${failure}`);
  if (stuck.length > MAX_NAMED) lines.push(`${stuck.length - MAX_NAMED} more nodes could not be put back.`);
  return new StepFailed(lines.join('\n'));
}

function noteOf(
  { finished, turns: upgrades, spared: keptNotes = [] }: PoolRollout,
  direction: StepContext['direction'],
) {
  const notes = direction === 'forward' ? [`${finished} ${finished === 1 ? 'node' : 'nodes'}`] : [];
  const kept = direction === 'back' ? upgrades.flatMap(({ replacement }) => replacement?.node?.name ?? []) : [];
  if (kept.length > 0) notes.push(`the replacements ${kept.slice(0, MAX_NAMED).join(', ')} stay`);
  return [...notes, ...keptNotes].join('; ') || undefined;
}
