import fc from 'fast-check';
import type { Command } from './commands.ts';
import type { TemporaryNode } from './temporary-node.ts';

export const SWEEPS_ALL = process.env.REPLANK_SWEEP === 'all';
const SEED = 1;

/** The file operations of an undisturbed run. The node is left as it was. */
function operationsOf(node: TemporaryNode, command: Command) {
  const rewind = node.checkpoint();
  const { exitCode, stderr, operations } = node.send(command);
  if (exitCode !== 0) throw new Error(`${command.operation} fails even undisturbed: ${stderr}`);
  rewind();
  return operations;
}

function kill(node: TemporaryNode, command: Command, point: number) {
  const { exitCode, operations } = node.send(command, point);
  if (exitCode === 0 || operations.length !== point) throw new Error(`${command.operation} outlived point ${point}.`);
  return operations.at(-1);
}

export function killBefore(node: TemporaryNode, command: Command, operation: RegExp) {
  const index = operationsOf(node, command).findIndex((each) => operation.test(each));
  if (index < 0) throw new Error(`${command.operation} does nothing like ${operation}.`);
  kill(node, command, index + 1);
}

/** A seeded choice of `size` among an operation's kill points, or all of them with REPLANK_SWEEP=all. */
export function sampleOf(total: number, size: number) {
  const points = Array.from({ length: total }, (_, index) => index + 1);
  if (SWEEPS_ALL || total <= size) return points;
  const choice = fc.noBias(fc.subarray(points, { minLength: size, maxLength: size }));
  return fc.sample(choice, { seed: SEED + total, numRuns: 1 }).flat();
}

/** Kills a command at each point, and runs each of `followUps` on the node as that kill left it. */
export function killAtEach(node: TemporaryNode, command: Command, points: number[], followUps: (() => void)[]) {
  const toStart = node.checkpoint();
  for (const point of points) {
    const operation = kill(node, command, point);
    const toKill = followUps.length > 1 ? node.checkpoint() : undefined;
    try {
      for (const [index, followUp] of followUps.entries()) {
        if (index > 0) toKill?.();
        followUp();
      }
    } catch (error) {
      if (error instanceof Error) error.message = `Killed at point ${point} (${operation}): ${error.message}`;
      throw error;
    }
    toStart();
  }
}
