import { existsSync, readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** One mount point under cgroup v2, one for each controller under v1. */
const hierarchies = () =>
  readFileSync('/proc/mounts', 'utf8')
    .split('\n')
    .map((line) => line.split(' '))
    .filter(([, path, type]) => /^cgroup2?$/.test(type ?? '') && path?.startsWith('/sys/fs/cgroup'))
    .map(([, path]) => path);

export const foldersOfCgroup = (name: string) =>
  hierarchies()
    .map((hierarchy) => `${hierarchy}/${name}`)
    .filter((folder) => existsSync(folder));

export function kill(pid: number) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

function empty(folder: string) {
  try {
    const pids = readFileSync(`${folder}/cgroup.procs`, 'utf8').split('\n').map(Number);
    for (const pid of pids) if (pid > 0) kill(pid);
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isDirectory()) empty(`${folder}/${entry.name}`);
    }
    rmdirSync(folder);
  } catch (error) {
    // Its processes are still dying, or it went by itself.
    if (!['EBUSY', 'ENOENT', 'ENODEV'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}

/** Ends every process in one of the lab's cgroups and removes it. This needs no record, so it works after a crash. */
export async function removeCgroup(name: string) {
  for (let attempt = 0; attempt < 600; attempt++) {
    for (const folder of foldersOfCgroup(name)) empty(folder);
    if (foldersOfCgroup(name).length === 0) return;
    await sleep(100);
  }
  throw new Error(`Processes in the cgroup ${name} have not ended after a minute: ${foldersOfCgroup(name)}`);
}
