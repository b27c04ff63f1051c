import { INTERRUPTED } from './exit-codes.ts';
import { commandsFor } from './invocation.ts';
import type { Session } from './session.ts';
import { say } from './terminal.ts';

/** Runs `work`. If the user presses Ctrl-C meanwhile, prints the notice and exits. */
export async function detachable<T>(notice: string, work: () => Promise<T>) {
  const detach = () => {
    say(`\n${notice}`);
    process.exit(INTERRUPTED);
  };
  process.once('SIGINT', detach);
  try {
    return await work();
  } finally {
    process.off('SIGINT', detach);
  }
}

/** Tells the user what happens to the cluster's run once this command has exited. */
export function detachNotice({ name, options, isHost }: Session) {
  const command = commandsFor(name, options);
  if (isHost) {
    return [
      `With ${options.ssh ? '--ssh' : '--local'} this command was driving the run, so the run has stopped where it is.`,
      'Within two minutes, a node puts back the old manifest of any component that the run left stopped.',
      `\`${command('status')}\` shows what is left, and \`${command('resume')}\` goes on.`,
    ].join('\n');
  }
  const where = options.local ? ', for as long as the other command with --local runs' : '';
  return `Detached. The run goes on${where}.\n\`${command('watch')}\` follows it again, and \`${command('pause')}\` parks it.`;
}
