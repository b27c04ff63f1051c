import { CommanderError } from 'commander';
import { Refused } from '../core/run/errors.ts';
import { commandTree } from './command-tree.ts';
import { BAD_INPUT, Declined, EXIT_CODES, FAILURE } from './exit-codes.ts';
import { describeFailure } from './failure.ts';
import { say } from './terminal.ts';

/** Runs one command line, and returns the exit code. */
export async function replank(words: string[]) {
  let exitCode = 0;
  const program = commandTree((code) => {
    exitCode = code;
  });
  try {
    await program.parseAsync(words, { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_INPUT;
    say(describeFailure(error));
    if (error instanceof Declined) return EXIT_CODES.blocked;
    return error instanceof Refused ? BAD_INPUT : FAILURE;
  }
}
