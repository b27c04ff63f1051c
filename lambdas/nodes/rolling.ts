/** The loop over a pool's nodes: one canary, and then a window that takes in the next node as soon as it has room. */

import { isDeepStrictEqual } from 'node:util';
import { isTerminating } from '../instances/groups.ts';
import { secondsSince } from '../model/duration.ts';
import { messageOf, NotYet, StepFailed } from '../model/errors.ts';
import { limitsOf, poolNamed } from '../model/pool.ts';
import { oldestFirst } from '../model/route.ts';
import { spellsBetween } from '../model/spells.ts';
import { whyRest } from '../model/stopping.ts';
import { enter, roomIn, type Turn, type Window } from '../model/window.ts';
import { done, type StepContext, waiting } from '../stage/step.ts';
import { requireHealth, stayedRed } from './health.ts';
import { taintOutdated, type Worker, workersIn } from './outdated.ts';
import { lookAt, once, type Scene } from './scene.ts';
import { moveAll, type Said, type Strategy } from './strategy.ts';

/** The rest follow at the next look, so that a wide window opens at a rate that EC2 allows. */
const MOST_BEGUN_AT_ONCE = 10;
const NODES_A_SECOND_OF_PAUSE = 500;

/** Once for a look, however many turns ask. */
const gateOf = (scene: Scene, window: Window) =>
  once(async () => {
    const { healthSeconds } = scene.run.settings.timeouts;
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
      window.redSince = undefined;
    } catch (error) {
      if (!(error instanceof NotYet)) throw error;
      window.redSince ??= new Date().toISOString();
      throw secondsSince(window.redSince) > healthSeconds ? stayedRed(healthSeconds, error.message) : error;
    }
  });

/** A leg begins with a canary and fresh deadlines. Going forwards again, what was kept is proven once more. */
function forLeg(window: Window, { run, direction }: StepContext): Window {
  const {
    position: { leg },
    attempt,
  } = run;
  if (window.leg === leg && window.attempt === attempt) return structuredClone(window);
  const again = (turn: Turn) =>
    direction === 'back'
      ? enter(turn, turn.state)
      : { ...enter(turn, turn.state === 'ready' && turn.surge ? 'launching' : turn.state), failure: undefined };
  return {
    ...window,
    leg,
    attempt,
    finished: 0,
    canaryAt: undefined,
    redSince: undefined,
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

function turnOf({ name, uid, instanceId, kubelet }: Worker, surge: boolean): Turn {
  return { name, uid, instanceId, kubelet, surge, state: 'ready', since: new Date().toISOString() };
}

export const roll = (strategy: Strategy) => async (context: StepContext) => {
  const { run, records, direction, step } = context;
  const { pool: name = '' } = step;
  const { window, save } = await openWindow(context, name);
  const scene = await lookAt(context, window, 0);
  const workers = workersIn(scene);
  if (direction === 'forward') await taintOutdated(scene, workers);
  const stage = { ...scene, pool: poolNamed(run.settings.pools, name), requireHealth: gateOf(scene, window) };

  const members = workers.filter(({ pool }) => pool === name);
  const pending = direction === 'back' ? [] : pendingAmong(members, window, scene);
  const limits = limitsOf(stage.pool, sizeOf(members, window));
  const isPausing = pending.length > 0 && whyRest(run, await records.pendingOrder(run)) !== undefined;
  const { soakSeconds } = run.settings.gates;

  const said: Said = { reasons: [], failures: [] };
  await strategy.prepare?.(stage, window.turns);
  let begun = 0;
  let moving = [...window.turns];
  while (said.failures.length === 0) {
    for (; !isPausing && begun < MOST_BEGUN_AT_ONCE; begun++) {
      const room = roomIn(window, limits, soakSeconds);
      const node = room && pending.shift();
      if (!node) break;
      const turn = strategy.begin(stage, turnOf(node, room === 'surge'));
      window.turns.push(turn);
      moving.push(turn);
    }
    if (moving.length === 0) break;
    await save();
    moving = await moveAll(stage, strategy, window, moving, said);
  }

  // The gates are watched through a soak, and after the last node too.
  const isIdle =
    direction === 'forward' && said.failures.length === 0 && window.turns.every(({ state }) => state === 'leaving');
  if (isIdle && !isPausing)
    await stage
      .requireHealth()
      .catch((error: unknown) => said[error instanceof StepFailed ? 'failures' : 'reasons'].push(messageOf(error)));
  await save();
  if (said.failures[0]) throw new StepFailed(said.failures[0]);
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

function noteOf({ finished, turns }: Window, direction: StepContext['direction']) {
  if (direction === 'forward') return `${finished} ${finished === 1 ? 'node' : 'nodes'}`;
  const kept = turns.flatMap(({ replacement }) => replacement?.node?.name ?? []);
  return kept.length > 0 ? `the replacements ${kept.slice(0, 10).join(', ')} stay` : undefined;
}
