import { Command, InvalidArgumentError, Option } from 'commander';
import { onHub, replank } from './commands.ts';
import { demo } from './demo.ts';
import { down } from './down.ts';
import { FROM, VERSIONS } from './layout.ts';
import { machine, onNode } from './node/machine.ts';
import { requireRoot } from './supplies/host.ts';
import { deploy, up } from './up.ts';

const say = (text: string) => console.error(text);
const attached = { stdio: 'inherit', reject: false } as const;
const afterDashes = (words: string[]) => (words[0] === '--' ? words.slice(1) : words);

const between = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`);
};

async function exitAs(child: PromiseLike<{ exitCode?: number }>) {
  process.exitCode = (await child).exitCode ?? 1;
}

const lab = new Command('lab').description('Real kubeadm clusters on this machine').enablePositionalOptions();
lab.hook('preAction', requireRoot);
const passing = (usage: string, description: string) =>
  lab.command(usage).description(description).passThroughOptions().allowUnknownOption().helpOption(false);

lab
  .command('up')
  .description('start a fresh, healthy cluster "lab", in place of any earlier one')
  .option('--control-planes <count>', 'control-plane nodes', between(1, 5), 3)
  .option('--workers <count>', 'workers', between(0, 20), 2)
  .addOption(new Option('--version <version>', 'Kubernetes version').choices(VERSIONS).default(FROM))
  .addOption(
    new Option(
      '--shape <shape>',
      'field: like one that has lived for three years; guest: one node with cgroup v2, under qemu',
    ).choices(['field', 'guest']),
  )
  .addOption(
    new Option('--balancer <kind>', 'in place of haproxy, one that behaves as a Network Load Balancer').choices([
      'nlb',
    ]),
  )
  .option('--ssh', "run sshd on every node, so that `ssh ADDRESS` is root there on the lab's network")
  .option('--unregistered', "leave the cluster as a new user has it: without replank's RBAC, tags and clusters file")
  .action(async (shape) => {
    await up(shape, say);
    say('The lab is up.');
  });
passing('exec <node> <command...>', 'run a command as root on a node').action((node, command) =>
  exitAs(onNode(machine(node), afterDashes(command), attached)),
);
passing('kubectl [args...]', "run kubectl as the cluster's administrator").action((args) =>
  exitAs(onHub(['kubectl', ...args], attached)),
);
passing('run <command...>', "run a command on the lab's network").action((command) =>
  exitAs(onHub(afterDashes(command), attached)),
);
passing('replank [args...]', 'run the CLI with --local, wired to the lab').action((args) =>
  exitAs(replank(args, attached)),
);
lab
  .command('demo')
  .description('start a cluster with a workload, and upgrade it')
  .action(() => exitAs(demo(say)));
lab
  .command('deploy <file>')
  .description("stand in for `cdk deploy`, behind the lab's AWS endpoint")
  .action((file) => deploy(file));
lab.command('down').description('remove the lab').action(down);

await lab.parseAsync().catch((error) => {
  say(error.message);
  process.exitCode = 1;
});
