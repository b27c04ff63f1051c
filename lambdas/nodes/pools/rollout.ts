/** Upgrades a pool: one canary node first, and then as many nodes at a time as the pool's limits allow. */

import { isDeepStrictEqual } from 'node:util';
import { once } from 'es-toolkit';
import { limitsOf, poolNamed } from '../../../core/api/pool.ts';
import { secondsSince } from '../../../core/duration.ts';
import type { Step } from '../../../core/procedures/steps.ts';
import { whyPause } from '../../../core/procedures/stopping.ts';
import { oldestFirst } from '../../../core/procedures/upgrade-facts.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import {
  afterGateCheck,
  enterState,
  freeSlotIn,
  isSoaking,
  type NodeUpgrade,
  type PoolRollout,
} from '../../../core/run/pool-rollout.ts';
import { intervalsEndedBetween } from '../../../core/run/state-intervals.ts';
import { isTerminating } from '../../clients/ec2/groups.ts';
import { done, type StepContext, waiting } from '../../runtime/step.ts';
import { loadNodesContext, type NodesContext } from '../context.ts';
import { requireHealth, requireTimeToSoak, stayedRed } from '../health.ts';
import { classify } from './faults.ts';
import { taintOutdated, type Worker, workersIn } from './outdated-nodes.ts';
import { type PollResult, runTransitions, type Strategy } from './strategy.ts';

/** Further nodes start at the next poll, so that a large surge stays within EC2's request rate. */
const MAX_STARTED_PER_POLL = 10;
const NODES_PER_SECOND_OF_PAUSE = 500;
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

/**
 * Each segment of a run (`leg`) and each attempt starts with a canary and new timeouts. On a resume, a replacement that
 * was kept is verified again.
 */
function forSegment(rollout: PoolRollout, { run, direction }: StepContext): PoolRollout {
  const { attempt } = run;
  const { leg } = run.position;
  if (rollout.leg === leg && rollout.attempt === attempt) return structuredClone(rollout);
  const restart = ({ stuck: _, ...upgrade }: NodeUpgrade): NodeUpgrade => {
    if (direction === 'back') return enterState(upgrade, upgrade.state);
    const state = upgrade.state === 'ready' && upgrade.surge ? 'launching' : upgrade.state;
    // The replacement is about to get scale-in protection again, which must be removed even if it is never recorded.
    if (state === 'launching' && upgrade.replacement?.shielded === false) upgrade.replacement.shielded = undefined;
    return { ...enterState(upgrade, state), failure: undefined };
  };
  return {
    ...rollout,
    leg,
    attempt,
    finished: 0,
    canaryAt: undefined,
    greenSince: undefined,
    soaked: undefined,
    redSince: undefined,
    spared: undefined,
    turns: structuredClone(rollout.turns).map(restart),
  };
}

/** Loads a pool's rollout for the current segment, and returns it with a function that saves its changes. */
async function loadRollout(context: StepContext, pool: string) {
  const { records } = context;
  let stored = await records.poolRollout(pool);
  const rollout = forSegment(stored, context);
  const save = async () => {
    // The intervals are stored first so that none is lost. An interrupted poll stores them again under the same key.
    const intervals = intervalsEndedBetween(stored, rollout);
    if (intervals.length > 0) await records.put('spells', `${pool}#${stored.revision}`, { spells: intervals });
    if (!isDeepStrictEqual(JSON.parse(JSON.stringify(rollout)), stored))
      stored = JSON.parse(JSON.stringify(await records.putPoolRollout(rollout)));
    rollout.revision = stored.revision;
  };
  return { rollout, save };
}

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

const templateNameIn = (context: NodesContext) =>
  context.template().then(({ templateId, version }) => `version ${version} of ${templateId}`);

/** If somebody else gave the group its new AMI, the rollback had no older launch template version to put back. */
async function requireOtherTemplate(context: NodesContext, { provenTemplate }: PoolRollout) {
  if (provenTemplate && provenTemplate === (await templateNameIn(context)))
    throw new StepFailed(
      `${context.requireGroup().name} still launches ${provenTemplate}, from which its upgraded nodes came. Give it a launch template for the old version, and roll back again.`,
    );
}

export const rollPool = (strategy: Strategy) => async (stepContext: StepContext) => {
  const { run, records, step } = stepContext;
  // A rollback (`reverts`) takes upgraded nodes through the forward transitions. It skips the health gates, because a
  // red gate may be the reason for the rollback.
  const direction = step.reverts ? 'forward' : stepContext.direction;
  const isUpgrading = stepContext.direction === 'forward';
  const context = { ...stepContext, direction };
  const { pool: name = '' } = step;
  const { rollout, save } = await loadRollout(context, name);
  const nodesContext = await loadNodesContext(context, rollout, 0);
  const workers = workersIn(nodesContext);
  if (isUpgrading) await taintOutdated(nodesContext, workers);
  const requireHealth = isUpgrading ? healthGatesOf(nodesContext, rollout) : async () => {};
  const poolContext = { ...nodesContext, pool: poolNamed(run.settings.pools, name), requireHealth };

  const poolNodes = workers.filter(({ pool }) => pool === name);
  const pending = direction === 'back' ? [] : pendingAmong(poolNodes, rollout, nodesContext);
  const limits = limitsOf(poolContext.pool, sizeOf(poolNodes, rollout));
  const isPausing = isUpgrading && pending.length > 0 && whyPause(run, await records.pendingAction(run)) !== undefined;
  const soakSeconds = isUpgrading ? run.settings.gates.soakSeconds : 0;
  const result: PollResult = { reasons: [], failures: [] };
  if (step.reverts && pending.length > 0) await requireOtherTemplate(nodesContext, rollout);
  await strategy.prepare?.(poolContext, rollout.turns);
  let begun = 0;
  let active = rollout.turns.filter(({ stuck }) => !stuck);
  while (result.failures.length === 0) {
    for (; !isPausing && begun < MAX_STARTED_PER_POLL; begun++) {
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
  if (isUpgrading && result.failures.length === 0 && watchesGates) {
    await poolContext.requireHealth().catch((error: unknown) => {
      const fault = classify(error, `the health gates of ${name}`);
      result[fault instanceof StepFailed ? 'failures' : 'reasons'].push(fault.message);
    });
  }
  await save();
  if (isUpgrading && rollout.proven && !rollout.provenTemplate) {
    rollout.provenTemplate = await templateNameIn(nodesContext);
    await save();
  }
  if (result.failures[0]) throw new StepFailed(result.failures[0]);
  const stuck = rollout.turns.filter((upgrade) => upgrade.stuck);
  if (stuck.length > 0 && result.reasons.length === 0) throw notPutBack(stuck);
  if (result.reasons.length === 0 && pending.length === 0) return done(noteOf(rollout, direction));

  const left = pending.length + rollout.turns.filter(({ state }) => state !== 'leaving').length;
  const [reason = isPausing ? 'the run is pausing' : 'the canary is soaking', ...others] = result.reasons;
  return {
    ...waiting(
      `${rollout.finished} of ${rollout.finished + left} nodes are done; ${reason}${others.length > 0 ? `; and ${others.length} more` : ''}`,
      rollout.revision,
    ),
    atRest: isPausing && rollout.turns.length === 0,
    pauseSeconds: nodesContext.nodes.length / NODES_PER_SECOND_OF_PAUSE,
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
