/** The world sweep: `FIRST LAST` are the seeds. The crash sweep breaks replank, and this one breaks what is around it. */
import { OFFLINE } from '../../offline.ts';
import { Saboteur } from '../saboteur.ts';
import { startTrials } from '../trial.ts';
import { LAST_SEED, playSeed } from './seed.ts';

Object.assign(process.env, OFFLINE);

const [first = 1, last = process.argv[2] ? first : LAST_SEED] = process.argv.slice(2).map(Number);
const saboteur = new Saboteur();
const trials = await startTrials(saboteur);
saboteur.simulation = trials.simulation;

const failed = [];
for (let seed = first; seed <= last; seed++) {
  const { story, broken, run, after } = await playSeed(trials, saboteur, seed);
  console.error(`${broken.length > 0 ? 'FAILED' : 'passed'} ${seed}: ${story}`);
  if (broken.length > 0) failed.push(seed);
  if (broken.length > 0 || first === last)
    console.error([...broken, run.outcome?.message, JSON.stringify({ ...after, objects: undefined }), ''].join('\n'));
}
console.log(
  `${last - first + 1 - failed.length} seeds passed${failed.length > 0 ? `, and these failed: ${failed}` : ''}`,
);
await trials.simulation.close();
process.exit(failed.length > 0 ? 1 : 0);
