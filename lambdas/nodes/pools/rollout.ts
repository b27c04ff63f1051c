/** The loop over a pool's nodes: one canary, and then a window that takes in the next node as soon as it has room. */

import { isDeepStrictEqual } from 'node:util';
import { limitsOf, poolNamed } from '../../../core/api/pool.ts';
import { secondsSince } from '../../../core/duration.ts';
import { oldestFirst } from '../../../core/procedures/route.ts';
import type { Step } from '../../../core/procedures/steps.ts';
import { whyRest } from '../../../core/procedures/stopping.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { afterGates, enter, isSoaking, roomIn, type Turn, type Window } from '../../../core/run/pool-rollout.ts';
import { spellsBetween } from '../../../core/run/state-intervals.ts';
import { isTerminating } from '../../clients/ec2/groups.ts';
import { done, type StepContext, waiting } from '../../runtime/step.ts';
import { requireHealth, requireTimeToSoak, stayedRed } from '../health.ts';
import { lookAt, once, type Scene } from '../nodes-snapshot.ts';
import { classify } from './faults.ts';
import { taintOutdated, type Worker, workersIn } from './outdated-nodes.ts';
import { moveAll, type Said, type Strategy } from './strategy.ts';

/** The rest follow at the next look, so that a wide window opens at a rate that EC2 allows. */
const MOST_BEGUN_AT_ONCE = 10;
const NODES_A_SECOND_OF_PAUSE = 500;
const MOST_NAMED = 10;

/** Once for a look, however many turns ask. */
const gateOf = (scene: Scene, window: Window) =>
  once(async () => {
    const { settings } = scene.run;
    const { healthSeconds } = settings.timeouts;
    const { soakSeconds } = settings.gates;
    const inHand = new Set(
      window.turns.flatMap(({ uid, state, replacement }) => [
        ...(state === 'launching' ? [replacement?.node?.uid] : []),
        ...(state === 'ready' ? [] : [uid]),
      ]),
    );
    try {
      await requireHealth(
        scene,
        scene.api,
        scene.nodes.filter((node) => !inHand.has(node.uid) && scene.instanceOf(node)),
        window.turns.length,
      );
      Object.assign(window, afterGates(window, true, soakSeconds));
    } catch (error) {
      if (!(error instanceof NotYet)) throw error;
      Object.assign(window, afterGates(window, false, soakSeconds));
      const { redSince = '', canaryAt = '' } = window;
      if (secondsSince(redSince) > healthSeconds) throw stayedRed(healthSeconds, error.message);
      if (isSoaking(window, soakSeconds)) requireTimeToSoak(settings, canaryAt, error.message);
      throw error;
    }
  });

/** A leg begins with a canary and fresh deadlines. Going forwards again, what was kept is proven once more. */
function forLeg(window: Window, { run, direction }: StepContext): Window {
  const {
    position: { leg },
    attempt,
  } = run;
  if (window.leg === leg && window.attempt === attempt) return structuredClone(window);
  const again = ({ stuck: _, ...turn }: Turn): Turn => {
    if (direction === 'back') return enter(turn, turn.state);
    const state = turn.state === 'ready' && turn.surge ? 'launching' : turn.state;
    // It is about to be protected again, and that has to be undone even if it is never recorded.
    if (state === 'launching' && turn.replacement?.shielded === false) turn.replacement.shielded = undefined;
    return { ...enter(turn, state), failure: undefined };
  };
  return {
    ...window,
    leg,
    attempt,
    finished: 0,
    canaryAt: undefined,
    greenSince: undefined,
    soaked: undefined,
    redSince: undefined,
    spared: undefined,
    turns: structuredClone(window.turns).map(again),
  };
}

/** A pool's window for this leg, and the way to store what has become of it. */
async function openWindow(context: StepContext, pool: string) {
  const { records } = context;
  let stored = await records.window(pool);
  const window = forLeg(stored, context);
  const save = async () => {
    // First, so that none is lost: a look that is cut off here ends them again, under the same key.
    const spells = spellsBetween(stored, window);
    if (spells.length > 0) await records.put('spells', `${pool}#${stored.revision}`, { spells });
    if (!isDeepStrictEqual(JSON.parse(JSON.stringify(window)), stored))
      stored = JSON.parse(JSON.stringify(await records.putWindow(window)));
    window.revision = stored.revision;
  };
  return { window, save };
}

/** The members whose turn has yet to come, in order. */
function pendingAmong(members: Worker[], { turns }: Window, { group }: Scene) {
  const inHand = new Set(turns.flatMap(({ instanceId, replacement }) => [instanceId, replacement?.instanceId]));
  return oldestFirst(
    members.filter(
      ({ isOutdated, instanceId }) => isOutdated && !inHand.has(instanceId) && !isTerminating(instanceId, group),
    ),
  );
}

/** What a percentage is of. A node and its replacement count as one, from the first look that shows both. */
function sizeOf(members: Worker[], { turns }: Window) {
  const ids = new Set<string | undefined>(members.map(({ instanceId }) => instanceId));
  return (
    members.length - turns.filter((turn) => ids.has(turn.instanceId) && ids.has(turn.replacement?.instanceId)).length
  );
}

function turnOf({ name, uid, instanceId, kubelet }: Worker, surge: boolean, { reverts }: Step): Turn {
  return { name, uid, instanceId, kubelet, surge, reverts, state: 'ready', since: new Date().toISOString() };
}

const templateNameIn = (scene: Scene) =>
  scene.template().then(({ templateId, version }) => `version ${version} of ${templateId}`);

/** Where somebody else gave the group its new AMI, the rollback has had no older one to put back. */
async function requireOtherTemplate(scene: Scene, { provenTemplate }: Window) {
  if (provenTemplate && provenTemplate === (await templateNameIn(scene)))
    throw new StepFailed(
      `${scene.requireGroup().name} still launches ${provenTemplate}, from which its upgraded nodes came. Give it a launch template for the old version, and roll back again.`,
    );
}

export const roll = (strategy: Strategy) => async (given: StepContext) => {
  const { run, records, step } = given;
  // A rollback rolls finished nodes as an upgrade does. It passes no health gates, since a red one may be its very reason.
  const direction = step.reverts ? 'forward' : given.direction;
  const isUpgrading = given.direction === 'forward';
  const context = { ...given, direction };
  const { pool: name = '' } = step;
  const { window, save } = await openWindow(context, name);
  const scene = await lookAt(context, window, 0);
  const workers = workersIn(scene);
  if (isUpgrading) await taintOutdated(scene, workers);
  const requireHealth = isUpgrading ? gateOf(scene, window) : async () => {};
  const stage = { ...scene, pool: poolNamed(run.settings.pools, name), requireHealth };

  const members = workers.filter(({ pool }) => pool === name);
  const pending = direction === 'back' ? [] : pendingAmong(members, window, scene);
  const limits = limitsOf(stage.pool, sizeOf(members, window));
  const isPausing = isUpgrading && pending.length > 0 && whyRest(run, await records.pendingOrder(run)) !== undefined;
  const soakSeconds = isUpgrading ? run.settings.gates.soakSeconds : 0;
  const said: Said = { reasons: [], failures: [] };
  if (step.reverts && pending.length > 0) await requireOtherTemplate(scene, window);
  await strategy.prepare?.(stage, window.turns);
  let begun = 0;
  let moving = window.turns.filter(({ stuck }) => !stuck);
  while (said.failures.length === 0) {
    for (; !isPausing && begun < MOST_BEGUN_AT_ONCE; begun++) {
      const room = roomIn(window, limits, soakSeconds);
      const node = room && pending.shift();
      if (!node) break;
      const turn = strategy.begin(stage, turnOf(node, room === 'surge', step));
      window.turns.push(turn);
      moving.push(turn);
    }
    if (moving.length === 0) break;
    await save();
    moving = await moveAll(stage, strategy, window, moving, said);
  }

  // The gates are watched through a soak, and after the last node too.
  const isIdle = window.turns.every(({ state }) => state === 'leaving');
  const watchesGates = isSoaking(window, soakSeconds) || (isIdle && !isPausing);
  if (isUpgrading && said.failures.length === 0 && watchesGates) {
    await stage.requireHealth().catch((error: unknown) => {
      const fault = classify(error, `the health gates of ${name}`);
      said[fault instanceof StepFailed ? 'failures' : 'reasons'].push(fault.message);
    });
  }
  await save();
  if (isUpgrading && window.proven && !window.provenTemplate) {
    window.provenTemplate = await templateNameIn(scene);
    await save();
  }
  if (said.failures[0]) throw new StepFailed(said.failures[0]);
  const stuck = window.turns.filter((turn) => turn.stuck);
  if (stuck.length > 0 && said.reasons.length === 0) throw notPutBack(stuck);
  if (said.reasons.length === 0 && pending.length === 0) return done(noteOf(window, direction));

  const left = pending.length + window.turns.filter(({ state }) => state !== 'leaving').length;
  const [reason = isPausing ? 'the run is pausing' : 'the canary is soaking', ...others] = said.reasons;
  return {
    ...waiting(
      `${window.finished} of ${window.finished + left} nodes are done; ${reason}${others.length > 0 ? `; and ${others.length} more` : ''}`,
      window.revision,
    ),
    atRest: isPausing && window.turns.length === 0,
    pauseSeconds: scene.nodes.length / NODES_A_SECOND_OF_PAUSE,
  };
};

function notPutBack(stuck: Turn[]) {
  const lines = stuck.slice(0, MOST_NAMED).map(({ name, failure }) => `${name}: ${failure}`);
  if (stuck.length > MOST_NAMED) lines.push(`${stuck.length - MOST_NAMED} more nodes could not be put back.`);
  return new StepFailed(lines.join('\n'));
}

function noteOf({ finished, turns, spared = [] }: Window, direction: StepContext['direction']) {
  const notes = direction === 'forward' ? [`${finished} ${finished === 1 ? 'node' : 'nodes'}`] : [];
  const kept = direction === 'back' ? turns.flatMap(({ replacement }) => replacement?.node?.name ?? []) : [];
  if (kept.length > 0) notes.push(`the replacements ${kept.slice(0, MOST_NAMED).join(', ')} stay`);
  return [...notes, ...spared].join('; ') || undefined;
}
