/** A node as a virtual machine with a kernel of its own, and so with cgroup v2. qemu emulates its processor, which is slow. */
import { spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { mkdir, readdir, symlink, writeFile } from 'node:fs/promises';
import { execa } from 'execa';
import { HUB, STATE } from '../layout.ts';
import { addTap, ON_HUB } from '../network.ts';
import { filesOf } from '../supplies/debian.ts';
import { installHostTools } from '../supplies/host.ts';

const KERNEL = 'linux-image-cloud-amd64';
const TOOLS = { 'qemu-system-x86_64': 'qemu-system-x86', 'mkfs.ext4': 'e2fsprogs', ssh: 'openssh-client' };
const KEY = `${STATE}/guest-key`;

/** Reads no configuration of the host's, and shares one connection among all commands. */
export const SSH = [
  'ssh',
  '-F',
  '/dev/null',
  '-i',
  KEY,
  '-l',
  'root',
  ...['BatchMode=yes', 'StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', 'LogLevel=ERROR'].map(
    (each) => `-o${each}`,
  ),
  ...['ControlMaster=auto', `ControlPath=${STATE}/ssh-%h`, 'ControlPersist=yes'].map((each) => `-o${each}`),
];

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

export const onGuest = (address: string, command: string[], options = {}) =>
  execa(ON_HUB[0], [ON_HUB[1], ...SSH, address, ...command.map(quoted)], options);

/** The kernel has its disk's driver built in, so it needs no initramfs. This does the rest of what one would. */
const initOf = (address: string) => `#!/bin/sh
export PATH=/usr/sbin:/usr/bin
depmod && modprobe -a virtio_pci virtio_net overlay
ip link set lo up && ip link set eth0 up && ip address add ${address}/24 dev eth0 && ip route add default via ${HUB}
exec /sbin/init
`;

const SSHD = `[Service]
RuntimeDirectory=sshd
ExecStartPre=/usr/sbin/sysctl -w net.ipv4.ip_forward=1
ExecStart=/usr/sbin/sshd -D -o MaxSessions=100 -o UsePAM=no
`;

/** Makes a disk of the file system in `folder`/root, boots from it, and returns once the container runtime answers. */
export async function startGuest(
  { name, address, slot }: { name: string; address: string; slot: number },
  folder: string,
) {
  const root = `${folder}/root`;
  await installHostTools(console.error, TOOLS);
  const kernel = await filesOf('bookworm', KERNEL, `?reverse-depends(?exact-name(${KERNEL}))`);
  await execa('cp', ['-a', `${kernel}/lib/modules`, `${root}/usr/lib`]);
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', KEY]);
  await mkdir(`${root}/root/.ssh`, { recursive: true });
  await execa('cp', [`${KEY}.pub`, `${root}/root/.ssh/authorized_keys`]);
  await writeFile(`${root}/lab-init`, initOf(address), { mode: 0o755 });
  await writeFile(`${root}/etc/systemd/system/lab-sshd.service`, SSHD);
  await symlink('../lab-sshd.service', `${root}/etc/systemd/system/multi-user.target.wants/lab-sshd.service`);
  await execa('mkfs.ext4', ['-q', '-d', root, `${folder}/disk`, '20G']);
  await addTap(name, slot);

  const image = (await readdir(`${kernel}/boot`)).find((file) => file.startsWith('vmlinuz'));
  const log = openSync(`${folder}/console.log`, 'a');
  const qemu = [
    'qemu-system-x86_64',
    '-accel',
    'tcg,thread=multi',
    '-cpu',
    'Westmere',
    '-smp',
    '2',
    '-m',
    '4G',
    '-nographic',
    '-kernel',
    `${kernel}/boot/${image}`,
    '-append',
    'root=/dev/nvme0n1 rootwait rw console=ttyS0 mitigations=off init=/lab-init',
    '-drive',
    `file=${folder}/disk,format=raw,if=none,id=disk,cache=unsafe`,
    '-device',
    'nvme,drive=disk,serial=lab',
    '-netdev',
    `tap,id=lab,ifname=${name},script=no,downscript=no`,
    '-device',
    'virtio-net-pci,netdev=lab,romfile=',
  ];
  spawn(ON_HUB[0], [ON_HUB[1], ...qemu], { detached: true, stdio: ['ignore', log, log] }).unref();
  const wait = `until ${SSH.join(' ')} ${address} ctr version; do sleep 1; done`;
  await execa(ON_HUB[0], [ON_HUB[1], 'timeout', '300', 'sh', '-c', wait], { stdio: 'ignore' }).catch(() => {
    throw new Error(`The guest ${name} did not boot. See ${folder}/console.log.`);
  });
}
