import { vi } from 'vitest';
import { replank } from '../../../cli/program.ts';

/** Runs one command line in this process, and returns what a shell would see of it. */
export async function commandLine(...words: string[]) {
  const seen = { stdout: '', stderr: '' };
  const spies = [
    vi.spyOn(console, 'log').mockImplementation((text) => {
      seen.stdout += `${text}\n`;
    }),
    vi.spyOn(console, 'error').mockImplementation((text) => {
      seen.stderr += `${text}\n`;
    }),
  ];
  try {
    return { exitCode: await replank(words), ...seen };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}
