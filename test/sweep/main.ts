/**
 * The crash sweep. Every kind of effect of every step meets every fault, and the run must still end as it does with no
 * fault, with the cluster in the same state. A run takes several faults in each of its steps, and runs are repeated until
 * nothing is left to try.
 */
import { deepStrictEqual } from 'node:assert';

import type { Shape } from '../../local/simulator/shape.ts';
import { OFFLINE } from '../offline.ts';
import { PATHS, SWEPT_SCENARIOS, type SweptScenario } from './paths.ts';
import { ANNOUNCING, FAULTS, Saboteur } from './saboteur.ts';
import { startTrials } from './trial.ts';

Object.assign(process.env, OFFLINE);

/** An effect that a step repeats, such as noting that it still waits, is tried this many times. */
const REPEATS = 2;

/** A kill ends the invocation, and so may the repeat of a conditional write or of a call that is refused the second time. */
const isFatal = (trial: string) => /killed|PutItem (run|window)|: (Attach|Terminate|PATCH|DELETE|POST)/.test(trial);

/** A step takes several faults a run, but no more that are fatal than it has retries. */
const hasRoom = (taken: string[], trial: string) =>
  taken.filter((each) => isFatal(each) === isFatal(trial)).length < (isFatal(trial) ? 4 : 8);

/** An announcement falls in whichever step the run has reached by then, so it counts as its leg's, or as that of the end. */
const placeOf = (step: string, effect: string) =>
  ANNOUNCING.test(effect) && !step.includes('finish') ? step.replace(/\..*/, ' announcing') : step;

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PATHS);
const saboteur = new Saboteur();
const { simulation, upgrade } = await startTrials(saboteur);
saboteur.simulation = simulation;

async function play(shape: Shape, { request, action }: SweptScenario) {
  const trial = await upgrade(shape, request);
  if (!action) return trial;
  deepStrictEqual(trial.run.errors, [], trial.message);
  saboteur.step = 'order';
  deepStrictEqual((await trial.order(action)).refusal, undefined);
  return trial.end();
}

for (const name of names) {
  const scenario = SWEPT_SCENARIOS[name];
  if (!scenario) throw new Error(`There is no scenario "${name}". \`npm start -- --list\` names them.`);
  const { steps, fromTurn, ...path } = PATHS[name] ?? {};
  const shape = { ...scenario.shape, workers: 1, ...path.shape };
  saboteur.choose = () => undefined;
  const { after: expected, ...undisturbed } = await play(shape, scenario);
  deepStrictEqual(
    [undisturbed.state, expected.broken],
    [scenario.endsAs, scenario.breaks ? [scenario.breaks] : []],
    undisturbed.message,
  );
  const tried = new Set<string>();
  let runs = 0;

  for (let fresh = true; fresh; ) {
    const injected: string[] = [];
    const seen = new Map<string, number>();
    saboteur.step = 'start';
    let hasTurned = false;
    saboteur.choose = (step, effect) => {
      hasTurned ||= effect === 'PutItem turn';
      if ((fromTurn && !hasTurned) || steps?.test(step) === false) return undefined;
      const place = placeOf(step, effect);
      const count = (seen.get(place + effect) ?? 0) + 1;
      seen.set(place + effect, count);
      if (count > REPEATS) return undefined;
      // The dispatcher is still at its start when the run's first step shows, and has the same retries for both.
      const taken = injected.filter(
        (trial) => trial.startsWith(`${step}: `) || (step.startsWith('0.0 ') && trial.startsWith('start: ')),
      );
      const trialOf = (fault: string, at = place) => `${at}: ${effect} (${count}) ${fault}`;
      const fault = FAULTS.find((each) => !tried.has(trialOf(each)) && hasRoom(taken, trialOf(each)));
      if (!fault) return undefined;
      tried.add(trialOf(fault));
      injected.push(trialOf(fault, step));
      return fault;
    };
    const { state, message, after } = await play(shape, scenario);
    try {
      deepStrictEqual({ state, after }, { state: scenario.endsAs, after: expected });
    } catch (error) {
      console.error(`${message}\n\nThe faults of this run:\n${injected.join('\n')}\n`);
      throw error;
    }
    fresh = injected.length > 0;
    console.error(`${name}: run ${++runs} ended ${state} despite ${injected.length} faults`);
  }
  console.log(`${name}: ${tried.size} faults in ${runs} runs`);
}
await simulation.close();
process.exit();
