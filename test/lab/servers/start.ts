import { spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { STATE } from '../layout.ts';
import { ON_HUB } from '../network.ts';

/** The command that runs one of this checkout's TypeScript files. */
export const typescript = (url: URL) => [process.execPath, '--import', import.meta.resolve('tsx'), fileURLToPath(url)];

/** Starts a server on the hub, to outlive this process, and waits until it listens. */
export async function startServer(name: string, command: string[], listensOn: string) {
  const log = `${STATE}/${name}.log`;
  const output = openSync(log, 'a');
  spawn(ON_HUB[0], [ON_HUB[1], ...command], { detached: true, stdio: ['ignore', output, output] }).unref();
  const wait = `until : < /dev/tcp/${listensOn.replace(':', '/')}; do sleep 0.1; done`;
  await execa(ON_HUB[0], [ON_HUB[1], 'timeout', '120', 'bash', '-c', wait]).catch(() => {
    throw new Error(`The lab's ${name} did not start. See ${log}.`);
  });
}
