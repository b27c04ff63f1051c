import { Argument, Command, Option } from 'commander';
import { stringify } from 'yaml';
import { OFFLINE } from '../offline.ts';
import { type Conditions, RACES, SIDES } from './lab/races.ts';

// Before anything loads the AWS SDK.
Object.assign(process.env, OFFLINE);

const say = (text: string) => console.error(text);

const onLab = (name) => async (conditions: Conditions) =>
  (await import('./lab/side-by-side.ts')).sideBySide(name, conditions, say);
const BENCHMARKS = {
  ...Object.fromEntries(Object.keys(RACES).map((name) => [name, onLab(name)])),
  rehearsal: async () => (await import('./lab/rehearsal.ts')).rehearsal(say),
  scale: async () => (await import('./simulator/scale.ts')).scale(say),
  balancer: async () => (await import('./simulator/balancer.ts')).balancer(),
  inventory: async () => (await import('./simulator/inventory.ts')).inventory(),
  handlers: async () => (await import('./handlers.ts')).handlers(),
};

await new Command('bench')
  .description('Measure replank: beside stock kubeadm on the lab, or in the simulator')
  .addArgument(new Argument('<name>').choices(Object.keys(BENCHMARKS)))
  .option('--json', 'print JSON')
  .addOption(new Option('--only <side>', 'on the lab, run just one side').choices(SIDES))
  .option('--delay <seconds>', 'on the lab, what SSM adds to every Run Command', Number, 1)
  .option('--busy', 'on the lab, keep every processor busy meanwhile')
  .action(async (name, { json, ...conditions }) => {
    const figures = await BENCHMARKS[name](conditions);
    console.log(json ? JSON.stringify(figures, null, 2) : stringify(figures));
    for (const target of figures.missed ?? []) say(`Missed: ${target}`);
    // A figure may fall short on a busy machine. A lost write is a fault on any.
    if (figures.replank?.lostWrites > 0) process.exitCode = 1;
  })
  .parseAsync()
  .catch((error) => {
    say(error.message);
    process.exit(1);
  });
process.exit();
