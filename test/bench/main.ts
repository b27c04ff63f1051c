import { Argument, Command, Option } from 'commander';
import { stringify } from 'yaml';
import { requireRoot } from '../lab/supplies/host.ts';
import { race } from './lab/race.ts';
import { RACES, type Race, SIDES, type Side, SSM_DELAY_SECONDS } from './lab/races.ts';

const say = (text: string) => console.error(text);

async function sideBySide(name: Race, only?: Side) {
  requireRoot();
  const results = {};
  for (const side of only ? [only] : SIDES) results[side] = await race(name, side, say);
  const { kubeadm, replank } = Object(results);
  const timesAsFast = only ? undefined : Number((kubeadm.seconds / replank.seconds).toFixed(2));
  return { ...results, timesAsFast, ssmDelaySeconds: SSM_DELAY_SECONDS };
}

await new Command('bench')
  .description('Measure replank: beside stock kubeadm on the lab, or in the simulator')
  .addArgument(new Argument('<name>').choices(Object.keys(RACES)))
  .option('--json', 'print JSON')
  .addOption(new Option('--only <side>', 'on the lab, run just one side').choices(SIDES))
  .action(async (name, { json, only }) => {
    const figures = await sideBySide(name, only);
    console.log(json ? JSON.stringify(figures, null, 2) : stringify(figures));
  })
  .parseAsync()
  .catch((error) => {
    say(error.message);
    process.exitCode = 1;
  });
