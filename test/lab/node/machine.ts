import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cp, mkdir, open, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { execa } from 'execa';
import { removeCgroup } from '../cgroups.ts';
import { OWNER, ROOTFS, type Role, STATE } from '../layout.ts';
import { addressOf, connect, disconnect } from '../network.ts';
import { tagOf } from '../supplies/images.ts';
import { releaseFolder } from '../supplies/kubernetes.ts';
import { containerSpec, SHOWN_SYSCTLS } from './container.ts';
import { MASKED_UNITS, nodeFiles } from './files.ts';
import { onGuest, startGuest } from './guest.ts';

export interface Machine {
  name: string;
  instanceId: string;
  role: Role;
  version: string;
  slot: number;
  address: string;
  createdAt: string;
  /** It is a virtual machine, and not a container. It cannot be rebooted or terminated. */
  isGuest?: boolean;
  destroyed?: boolean;
}

const RECORDS = `${STATE}/machines`;
export const RUNC = ['runc', '--root', `${STATE}/runc`] as const;
const runc = (args: string[], options = {}) => execa(RUNC[0], [...RUNC.slice(1), ...args], options);
const folderOf = (machine: Machine) => `${STATE}/nodes/${machine.name}`;
const record = (machine: Machine) => writeFileSync(`${RECORDS}/${machine.name}`, JSON.stringify(machine));

const everyMachine = (): Machine[] =>
  existsSync(RECORDS) ? readdirSync(RECORDS).map((name) => JSON.parse(readFileSync(`${RECORDS}/${name}`, 'utf8'))) : [];

export const machines = () => everyMachine().filter((machine) => !machine.destroyed);

export function machine(nameOrId: string) {
  const found = machines().find(({ name, instanceId }) => nameOrId === name || nameOrId === instanceId);
  if (found) return found;
  const names = machines().map(({ name }) => name);
  throw new Error(`The lab has no node "${nameOrId}". It has: ${names.join(', ') || 'none; run `npm run lab -- up`'}.`);
}

/** Reserves the next name and, as EC2 may, the lowest address that is free again. */
export function reserve(role: Role, version: string, isGuest = false): Machine {
  mkdirSync(RECORDS, { recursive: true });
  const number = everyMachine().filter((each) => each.role === role).length + 1;
  let slot = role === 'worker' ? 21 : 11;
  while (machines().some((each) => each.slot === slot)) slot++;
  const reserved = {
    name: `${role === 'worker' ? 'w' : 'cp'}${number}`,
    instanceId: `i-${crypto.randomUUID().replaceAll('-', '').slice(0, 17)}`,
    address: addressOf(slot),
    createdAt: new Date().toISOString(),
    role,
    version,
    slot,
    isGuest,
  };
  record(reserved);
  return reserved;
}

export const onNode = (node: Machine, command: string[], options = {}) =>
  node.isGuest ? onGuest(node.address, command, options) : runc(['exec', node.instanceId, ...command], options);

export async function isRunning(node: Machine) {
  if (node.isGuest) return true;
  const { stdout } = await runc(['state', node.instanceId], { reject: false });
  return /"status": "running"/.test(String(stdout));
}

/** How a node differs from the lab's machine image. */
export interface Build {
  hostname?: string;
  files?: Record<string, string>;
  /** A folder of programs that replace those in /usr/bin. */
  programs?: string;
  cgroupDriver?: 'systemd';
}

/** Boots a node, and returns once its container runtime answers. */
export async function boot(node: Machine, { hostname = node.name, ...build }: Build = {}) {
  const folder = folderOf(node);
  const root = `${folder}/root`;
  for (const part of ['root', 'upper', 'work', 'var/lib', 'var/log', 'var/tmp', 'sysctl']) {
    await mkdir(`${folder}/${part}`, { recursive: true });
  }
  await symlink('/run', `${folder}/var/run`);
  const layers = `lowerdir=${releaseFolder(node.version)}/machine:${ROOTFS},upperdir=${folder}/upper,workdir=${folder}/work`;
  await execa('mount', ['-t', 'overlay', 'overlay', '-o', layers, root]);

  if (build.programs) await cp(build.programs, `${root}/usr/bin`, { recursive: true });
  const files = nodeFiles({ ...node, ...build, hostname, pauseTag: await tagOf('pause', node.version) });
  for (const [path, content] of Object.entries({ ...files, ...build.files })) {
    await mkdir(dirname(root + path), { recursive: true });
    await rm(root + path, { force: true });
    await writeFile(root + path, content);
  }
  await mkdir(`${root}/usr/lib/modules`, { recursive: true });
  for (const unit of MASKED_UNITS) await symlink('/dev/null', `${root}/etc/systemd/system/${unit}`);
  await symlink('../kubelet.service', `${root}/etc/systemd/system/multi-user.target.wants/kubelet.service`);
  if (node.isGuest) return startGuest(node, folder);
  await writeFile(`${folder}/config.json`, JSON.stringify(containerSpec(folder, node.name, hostname)));
  await connect(node.name, node.slot);

  await powerOn(node);
}

async function powerOn(node: Machine) {
  const folder = folderOf(node);
  const log = await open(`${folder}/console.log`, 'a');
  await runc(['run', '--detach', '--bundle', folder, node.instanceId], { stdio: ['ignore', log.fd, log.fd] }).catch(
    () => {
      throw new Error(`runc could not start ${node.name}: ${readFileSync(`${folder}/console.log`, 'utf8')}`);
    },
  );
  await log.close();
  for (const [path, value] of Object.entries(SHOWN_SYSCTLS)) {
    await writeFile(`${folder}/sysctl/${basename(path)}`, `${value}\n`);
    await onNode(node, ['mount', '--bind', `/run/sysctl/${basename(path)}`, `/proc/sys/${path}`]);
  }
  await onNode(node, ['timeout', '60', 'sh', '-c', 'until systemctl -q is-active containerd; do sleep 0.1; done']);
}

async function powerOff(node: Machine) {
  await removeCgroup(`${OWNER}/${node.name}`);
  await runc(['delete', '--force', node.instanceId], { reject: false });
}

/** Without warning: every process is killed, and what was in /run is gone. */
export async function reboot(node: Machine) {
  await powerOff(node);
  await disconnect(node.name);
  await connect(node.name, node.slot);
  await powerOn(node);
}

export async function destroy(node: Machine) {
  await powerOff(node);
  await execa('umount', [`${folderOf(node)}/root`]);
  await disconnect(node.name);
  record({ ...node, destroyed: true });
  await execa('rm', ['-rf', '--one-file-system', folderOf(node)]);
}
