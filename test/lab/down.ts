import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { foldersOfCgroup, kill, removeCgroup } from './cgroups.ts';
import { OWNER, STATE } from './layout.ts';

const namespaces = () =>
  existsSync('/run/netns') ? readdirSync('/run/netns').filter((name) => `${name}-`.startsWith(`${OWNER}-`)) : [];

const mounts = () =>
  readFileSync('/proc/mounts', 'utf8')
    .split('\n')
    .map((line) => line.split(' ')[1] ?? '')
    .filter((path) => path.startsWith(`${STATE}/`));

/** What a lab has on this host, found by looking and not from its own records. */
export const traces = () => [...namespaces(), ...mounts(), ...foldersOfCgroup(OWNER), ...[STATE].filter(existsSync)];

export async function down() {
  // The hub sorts first, so its Auto Scaling is gone before it can replace a node.
  for (const namespace of namespaces().sort()) {
    const { stdout } = await execa('ip', ['netns', 'pids', namespace], { reject: false });
    for (const pid of stdout.split('\n').map(Number)) if (pid > 0 && pid !== process.pid) kill(pid);
  }
  await removeCgroup(OWNER);
  for (const path of mounts().reverse()) await execa('umount', ['--lazy', path]);
  for (const namespace of namespaces()) await execa('ip', ['netns', 'delete', namespace]);
  await execa('rm', ['-rf', '--one-file-system', STATE]);
}
