import { Command, CommanderError, Option } from 'commander';
import { defaultClustersFile } from '../cdk/clusters-file.ts';
import { messageOf, Refused } from '../lambdas/model/errors.ts';
import { applyCommand } from './commands/apply.ts';
import { planCommand } from './commands/plan.ts';
import { RBAC_MANIFEST } from './commands/rbac.ts';
import { statusCommand } from './commands/status.ts';
import { unlockCommand } from './commands/unlock.ts';
import { BAD_INPUT, FAILURE } from './exit-codes.ts';
import { say } from './terminal.ts';

/** Runs one command line, and returns the exit code. */
export async function replank(words: string[]) {
  let exitCode = 0;
  const program = new Command('replank')
    .description('Upgrade kubeadm clusters on EC2, and roll them back when that fails')
    .option('--clusters <file>', 'the file that describes the clusters', defaultClustersFile())
    .option('--local', 'run the stack on this machine, and not on AWS')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeErr: (text) => say(text.trimEnd()) })
    .exitOverride();

  const command = <Name, Options>(
    usage: string,
    description: string,
    run: (name: Name, options: Options) => Promise<number>,
  ) =>
    program
      .command(usage)
      .description(description)
      .action(async (name: Name, _, self: Command) => {
        exitCode = await run(name, self.optsWithGlobals() as Options);
      });
  const output = () =>
    new Option('-o, --output <format>', 'how to print the result').choices(['text', 'json']).default('text');
  const upgrading = (self: Command) =>
    self
      .requiredOption('--to <version>', 'the Kubernetes version, such as v1.34.3')
      .option('--etcd-image-tag <tag>', "the etcd image's tag, such as 3.5.21-0")
      .addOption(output());

  upgrading(command('plan <cluster>', 'show what an upgrade would change, and what stands in its way', planCommand));
  upgrading(command('apply <cluster>', 'upgrade a cluster, and follow the run to its end', applyCommand)).option(
    '-y, --yes',
    'do not show the plan and ask first',
  );
  command('status [cluster]', "show a cluster's latest run, or every cluster's", statusCommand).addOption(output());
  command('unlock <cluster>', 'end a run that has parked, halted or stopped, so that another can start', unlockCommand);
  program
    .command('demo')
    .description('upgrade a simulated cluster, with the real workflow and handlers')
    .option('--scenario <name>', 'what happens', 'upgrade')
    .option('--workers <count>', 'how many workers the cluster has', '2')
    .option('--list', 'list the scenarios')
    .action(async (options) => {
      // Imported only now, so that other commands do not load the simulator.
      exitCode = await (await import('./commands/demo.ts')).demoCommand(options);
    });
  program
    .command('rbac')
    .description("print the manifest of replank's credential in a cluster")
    .action(() => void process.stdout.write(RBAC_MANIFEST));

  try {
    await program.parseAsync(words, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
    say(messageOf(error));
    return error instanceof Refused ? BAD_INPUT : FAILURE;
  }
}
