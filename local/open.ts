import { existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { ClusterEntry, Local } from '../cdk/clusters-file.ts';
import { Refused } from '../core/run/errors.ts';
import { asLocalHooks, commandHooks } from './command-hooks.ts';

/** The contents of host.json: the process that hosts the stack, and how other commands reach the stack. */
const Host = z.object({
  pid: z.int(),
  /** Absent while the stack starts and while it closes. */
  config: z
    .object({
      endpoint: z.string(),
      region: z.string(),
      credentials: z.object({ accessKeyId: z.string(), secretAccessKey: z.string() }),
    })
    .optional(),
});
type Host = z.infer<typeof Host>;

/** The host stops after this long without a request. A command that follows a run polls more often. */
const QUIET_MS = 700;

/** With `readKubeconfig`, the credential is not taken from the file `local.kubeconfig`. */
export type LocalCluster = ClusterEntry & { readKubeconfig?(): Promise<string> };

function kubeconfigReaderOf({ name, file }: ClusterEntry, local: Local) {
  const path = resolve(dirname(file), local.kubeconfig);
  if (!existsSync(path))
    throw new Refused(`There is no file ${path}. Correct local.kubeconfig of "${name}" in ${file}.`);
  return () => readFile(path, 'utf8');
}

export const stateFolderOf = ({ file, name }: ClusterEntry) => resolve(dirname(file), '.replank', name);

function readHost(file: string) {
  try {
    return Host.parse(JSON.parse(readFileSync(file, 'utf8')));
  } catch {
    return undefined;
  }
}

/**
 * Writes the host file atomically. With `exclusive`, returns false if the file exists, which makes the file a lock.
 * The lock has no timeout: a killed host frees it at once, and a host that is suspended or busy keeps it.
 */
function writeHost(file: string, host: Host, exclusive = false) {
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, JSON.stringify(host), { mode: 0o600 });
  try {
    (exclusive ? linkSync : renameSync)(draft, file);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

async function isAlive({ pid, config }: Host) {
  try {
    process.kill(pid, 0);
    if (config) await fetch(config.endpoint, { method: 'HEAD' });
    return true;
  } catch {
    return false;
  }
}

/**
 * Opens a cluster's local stack. The first command hosts the stack, and stays until every execution has ended. Commands
 * that start meanwhile use the same stack, so they see the run and its lock.
 */
export async function openLocal({ readKubeconfig, ...cluster }: LocalCluster) {
  const { local, name, file } = cluster;
  if (!local)
    throw new Refused(`${file} does not say how to reach "${name}" with --local. Add a "local" section to its entry.`);
  const kubeconfig = readKubeconfig ?? kubeconfigReaderOf(cluster, local);

  const hooks = asLocalHooks(cluster);
  const folder = stateFolderOf(cluster);
  const hostFile = join(folder, 'host.json');
  const { pid } = process;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  while (!writeHost(hostFile, { pid }, true)) {
    const host = readHost(hostFile);
    if (!host || !(await isAlive(host))) {
      if (readHost(hostFile)?.pid === host?.pid) rmSync(hostFile, { force: true });
    } else if (host.config) return { config: host.config, isHost: false, close: async () => {} };
    await sleep(200);
  }

  const [{ startStack }, { realEnvironment }] = await Promise.all([import('./stack.ts'), import('./environment.ts')]);
  // The schedules are removed, so that a stack started for one command never begins a run by itself.
  const unscheduled = {
    ...cluster,
    settings: { ...cluster.settings, hooks, channel: undefined, backupSchedule: undefined },
  };
  const environment = { ...realEnvironment(name, local, kubeconfig), functions: commandHooks(cluster) };
  const stack = await startStack([unscheduled], environment, folder);
  writeHost(hostFile, { pid, config: stack.config });
  return {
    config: stack.config,
    isHost: true,
    async close() {
      while (stack.isBusy(QUIET_MS)) await sleep(100);
      writeHost(hostFile, { pid });
      await stack.close();
      rmSync(hostFile, { force: true });
    },
  };
}
