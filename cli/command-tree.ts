/** Every command with its options. The manual's reference is generated from this. */

import { Argument, Command, Option } from 'commander';
import { defaultClustersFile } from '../cdk/clusters-file.ts';
import { FailurePolicy } from '../core/api/cluster-settings.ts';
import manifest from '../package.json' with { type: 'json' };
import { applyCommand } from './commands/apply.ts';
import { approveCommand } from './commands/approve.ts';
import { backupCommand } from './commands/backup.ts';
import { backupsCommand } from './commands/backups.ts';
import { commitCommand } from './commands/commit.ts';
import { doctorCommand } from './commands/doctor.ts';
import { fleetCommand } from './commands/fleet.ts';
import { historyCommand } from './commands/history.ts';
import { initCommand } from './commands/init.ts';
import { inventoryCommand } from './commands/inventory.ts';
import { apiOnlyPlanCommand, planCommand } from './commands/plan.ts';
import { rbacManifest } from './commands/rbac.ts';
import { reportCommand } from './commands/report.ts';
import { restoreCommand } from './commands/restore.ts';
import { resumeCommand } from './commands/resume.ts';
import { renewCertificatesCommand, rollCommand } from './commands/roll.ts';
import { rollbackCommand } from './commands/rollback.ts';
import { SCHEMA_NAMES, schemaCommand } from './commands/schema.ts';
import { statusCommand } from './commands/status.ts';
import { unlockCommand } from './commands/unlock.ts';
import { watchCommand } from './commands/watch.ts';
import type { Options, UpgradeOptions } from './invocation.ts';
import { actionCommand } from './operator-actions.ts';
import {
  output,
  reason,
  repeated,
  reversible,
  selector,
  withClearance,
  withDryRun,
  withHandEdits,
  withPlanDetails,
  withRequest,
  withStopAfter,
  yes,
} from './options.ts';
import { showOverview } from './overview.ts';
import { type ClusterCommand, namesKubeconfig, onCluster, refuseKubeconfig } from './targeting.ts';
import { print, say } from './terminal.ts';

const planOfAnyCluster = (name: string | undefined, options: UpgradeOptions) =>
  name === undefined && !options.ssh && namesKubeconfig(options)
    ? apiOnlyPlanCommand(options)
    : onCluster(planCommand)(name, options);

const statusOfAnyCluster = (name: string | undefined, options: Options) =>
  name === undefined && !options.ssh && !namesKubeconfig(options)
    ? showOverview(options)
    : onCluster(statusCommand, { reachesNodes: false })(name, options);

/** `onExit` gets the exit code of the command that has run. */
export function commandTree(onExit: (exitCode: number) => void) {
  const program = new Command('replank')
    .description('Upgrade kubeadm clusters on EC2, and roll them back when that fails')
    .version(manifest.version, '--version', "print replank's version")
    .option('--clusters <file>', 'the file that describes the clusters', defaultClustersFile())
    .option('--profile <name>', "the AWS profile; by default the cluster's own, and else as the SDK finds it")
    .option('--region <name>', 'only clusters in this AWS region; for init, the region of the new one')
    .option('--local', 'run the stack on this machine, and not on AWS')
    .option(
      '--kubeconfig <file>',
      "in place of a cluster's name; for init, connect and --ssh, by default as kubectl finds it",
    )
    .option('--context <name>', "the kubeconfig's context; by default its current one")
    .option('--ssh', "reach the kubeconfig's nodes with your own ssh configuration and sudo, and not through AWS")
    .option('--binaries <url>', 'with --ssh, a mirror of dl.k8s.io, with {version}, {arch} and {name} in it')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (text) => print(text.trimEnd()), writeErr: (text) => say(text.trimEnd()) })
    .exitOverride();

  const command = <Name, O>(usage: string, description: string, run: (name: Name, options: O) => Promise<number>) =>
    program
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        onExit(await run(this.processedArgs[0], this.optsWithGlobals() as O));
      });
  const changing = <O extends Options>(verb: string, description: string, run: ClusterCommand<O>) =>
    command(`${verb} [cluster]`, description, onCluster(run));
  const reading = <O extends Options>(verb: string, description: string, run: ClusterCommand<O>) =>
    command(`${verb} [cluster]`, description, onCluster(run, { reachesNodes: false }));
  const aboutMany = <O extends Options>(verb: string, description: string, run: (options: O) => Promise<number>) =>
    command(verb, description, (_, options: O) => {
      refuseKubeconfig(options);
      return run(options);
    }).addOption(selector());

  program.commandsGroup('Setting up:');
  command(
    'init <cluster>',
    'add a cluster to the clusters file, from a kubeconfig and from what AWS knows of its nodes',
    initCommand,
  )
    .option('--account <id>', "the cluster's AWS account; by default that of its instances")
    .option('--role-arn <arn>', 'a role in that account to assume, now and for every later command');
  command(
    'connect <cluster>',
    "apply replank's RBAC, store its credential and tag the cluster's resources; run again, rotate the credential",
    async (name: string, options: Options) => (await import('./commands/connect.ts')).connectCommand(name, options),
  )
    .option('--dry-run', 'show what would be done, and change nothing')
    .addOption(yes());
  command(
    'doctor <cluster>',
    'check the deployment, and that it reaches a cluster and its nodes',
    onCluster(doctorCommand),
  ).addOption(output());

  program.commandsGroup('Changing a cluster:');
  withStopAfter(
    withRequest(
      command(
        'plan [cluster]',
        'show what an upgrade would change and what blocks it, or else health, drift and certificates',
        planOfAnyCluster,
      ),
    ),
  )
    .addOption(reversible())
    .addOption(output('markdown'));
  withStopAfter(
    withRequest(
      changing('apply', 'show the plan, ask, upgrade the cluster, and follow the run to its end', applyCommand),
    ),
  )
    .addOption(reversible())
    .option('--plan <id>', 'do what this plan showed, or nothing if it has gone stale')
    .addOption(
      new Option(
        '--on-failure <policy>',
        "after a failure in the control plane; by default as the cluster's settings say",
      ).choices(FailurePolicy.options),
    )
    .addOption(yes())
    .addOption(output());
  withHandEdits(
    withDryRun(
      changing('roll', "replace a pool's nodes, or restart their kubelets, at the version that they have", rollCommand),
    ),
  )
    .requiredOption('--pool <name>', 'the pool; repeatable', repeated)
    .option('--ami <id>', "the AMI of the new nodes; by default as the pool's settings say")
    .addOption(yes())
    .addOption(output());
  withClearance(
    withDryRun(
      changing(
        'renew-certificates',
        "renew the control plane's certificates, one node at a time",
        renewCertificatesCommand,
      ),
    ),
  )
    .addOption(yes())
    .addOption(output());
  withRequest(aboutMany('fleet', 'upgrade many clusters in waves, and stop at the first failure', fleetCommand))
    .option(
      '--wave <labels>',
      'the next wave, by labels; the rest go last. By default the first cluster goes alone',
      repeated,
    )
    .option('--soak <duration>', 'how long a wave has to stay healthy before the next', '15m')
    .option('--max-parallel <count>', 'how many clusters may be in progress at once', '3')
    .option('--retry', 'try again where an earlier rollout failed')
    .option('--dry-run', 'plan every cluster, and say which would block')
    // A fleet refuses this option, and says what to use in its place.
    .addOption(reversible().hideHelp())
    .option(
      '--no-wait',
      'exit with 3 in place of waiting for a soak, a window or an approval; the same command goes on from there',
    )
    .addOption(yes())
    .addOption(output());
  withPlanDetails(changing('approve', 'show the plan that a run is waiting with, and approve it', approveCommand))
    .option('--plan <id>', 'approve this plan beforehand')
    .option('--digest <digest>', 'approve without being asked, if the plan has this digest')
    .addOption(reason())
    .addOption(output());

  program.commandsGroup('Looking:');
  command(
    'status [cluster]',
    "show where a cluster's latest run is and what to do next, or list every cluster's",
    statusOfAnyCluster,
  )
    .addOption(selector())
    .addOption(output());
  aboutMany(
    'inventory',
    "list every cluster's live versions, end of life, certificates, newest backup and drift",
    inventoryCommand,
  ).addOption(output());
  reading('watch', "follow a cluster's latest run; Ctrl-C leaves it running", watchCommand).addOption(output());
  reading('history', 'show who did what, and every command that went to a node', historyCommand)
    .option('--run <id>', 'only this run')
    .option('--no-commands', 'leave the commands to nodes out')
    .addOption(output());
  reading('report', "write a run's timeline, diffs and findings as one HTML page", reportCommand)
    .option('--run <id>', 'which run; by default the latest')
    .option('--out <file>', 'where to write; by default replank-CLUSTER-RUN.html');

  program.commandsGroup('Stopping and recovering:');
  const withReason = (self: Command) => self.addOption(reason()).addOption(output());
  withReason(changing('pause', 'park the run at its next safe point', actionCommand('pause')));
  withReason(
    withHandEdits(withDryRun(changing('resume', 'plan again, and continue a run that has stopped', resumeCommand))),
  );
  withReason(changing('abort', 'end the run, and undo its cordons and group settings', actionCommand('abort')));
  withReason(
    changing('commit', 'end the soak of a reversible upgrade, and finish it for good', commitCommand),
  ).addOption(yes());
  withReason(
    withClearance(
      changing('rollback', 'show what can go back, and undo what the last run has changed', rollbackCommand),
    ),
  )
    .option('--run <id>', 'roll back this earlier run, if the runs after it allow that')
    .addOption(yes());
  changing('backup', "take a snapshot of etcd, upload it, and print the snapshot's id", backupCommand).addOption(
    output(),
  );
  reading('backups', 'list the snapshots that are kept', backupsCommand).addOption(output());
  withReason(changing('restore', 'restore etcd from a snapshot, losing every write since', restoreCommand))
    .option('--run <id>', 'restore to before this run changed anything; by default the latest that took a snapshot')
    .option('--snapshot <id>', 'restore this snapshot; `backups` lists those that are kept')
    .addOption(yes());
  reading('unlock', 'end a stopped run where it is, and undo nothing', unlockCommand).addOption(
    reason().makeOptionMandatory(),
  );

  program.commandsGroup('Other commands:');
  command(
    'demo',
    'upgrade a simulated cluster, with the real workflow and handlers',
    // Imported only now, so that other commands do not load the simulator.
    async (_, options: { scenario: string; workers: string }) =>
      (await import('./commands/demo.ts')).demoCommand(options),
  )
    .option('--scenario <name>', 'what happens', 'upgrade')
    .option('--workers <count>', 'how many workers the cluster has', '2')
    .option('--list', 'list the scenarios');
  program
    .command('rbac')
    .description("print the manifest of replank's credential in a cluster")
    .option('--surge-single-replicas', 'with the right to scale Deployments, for the setting of that name')
    .option('--plan-only', 'with only the rights to read, for a deployment that only plans')
    .action((options) => void process.stdout.write(rbacManifest(options)));
  command('schema', "print a file's JSON Schema, for an editor", schemaCommand).addArgument(
    new Argument('<file>', 'which file').choices(SCHEMA_NAMES),
  );
  return program;
}
