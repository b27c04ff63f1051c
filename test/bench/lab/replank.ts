import { execa } from 'execa';
import { typescript } from '../../lab/servers/start.ts';
import type { Contender } from './races.ts';

/** In a process of its own, so that its work does not hold up the client's writes. */
export async function replank(delaySeconds: string): Promise<Contender> {
  const [program = '', ...words] = typescript(new URL('./deployment.ts', import.meta.url));
  // Each function's thread has its own copy of the SDK, and optimizing them all takes more of the nodes' processors than it saves.
  const child = execa(program, ['--no-opt', ...words, delaySeconds], {
    ipc: true,
    stdout: 'ignore',
    stderr: 'inherit',
  });
  const hears = (what: string) => child.getOneMessage({ filter: (message) => what in Object(message) });
  await hears('deployed');
  return {
    start() {
      child.sendMessage('start');
      return hears('ended');
    },
    async stop() {
      child.sendMessage('stop');
      const figures = Object(await hears('profile'));
      await child;
      return figures;
    },
  };
}
