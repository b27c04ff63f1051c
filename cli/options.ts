/** The options that several commands share. Each function adds its options to a command. */
import { type Command, Option } from 'commander';

export const repeated = (value: string, earlier: string[] = []) => [...earlier, value];

export const output = (...more: string[]) =>
  new Option('-o, --output <format>', 'how to print the result').choices(['text', 'json', ...more]).default('text');

export const selector = () =>
  new Option('-l, --selector <labels>', 'only clusters with these labels, such as env=prod,tier!=edge');

export const yes = () => new Option('-y, --yes', 'do not ask first');

export const reason = () => new Option('--reason <text>', 'why, for the journal');

export const withClearance = (command: Command) =>
  command
    .option('--override <id>', 'continue despite this blocker, which is recorded in the journal; repeatable', repeated)
    .option('--ignore-windows', 'continue outside maintenance windows, which is recorded in the journal');

export const withHandEdits = (command: Command) =>
  withClearance(command)
    .option('--keep <[node/]component>', "make its hand edits part of kubeadm's configuration; repeatable", repeated)
    .option('--drop <[node/]component>', 'let its hand edits be lost; repeatable', repeated);

export const withPlanDetails = (command: Command) =>
  command
    .option('--diff', "show the plan's diffs")
    .option('--verbose', 'show all of the plan: its diffs, its add-ons, its limits and what it did not check');

export const withStopAfter = (command: Command) =>
  withPlanDetails(command).addOption(
    new Option('--stop-after <point>', 'park for a person after the next canary').choices(['canary']),
  );

export const withDryRun = (command: Command) =>
  withStopAfter(command).option('--dry-run', 'show the plan, and change nothing');

export const reversible = () =>
  new Option('--reversible', 'run the new minor emulating the old, and park until a commit or a rollback');

export const withRequest = (command: Command) =>
  withHandEdits(
    command
      .option('--to <version>', 'the Kubernetes version, such as v1.34.3; or 1.34 or patch, for the newest patch')
      .option('--only <part>', 'change only this part: control-plane, or pool=NAME; repeatable', repeated)
      .option('-f, --file <file>', 'a request, which may also change the configuration')

      .option('--etcd-image-tag <tag>', "the etcd image's tag, such as 3.5.21-0"),
  );
