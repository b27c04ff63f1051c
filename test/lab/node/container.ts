import { readFileSync } from 'node:fs';
import { OWNER } from '../layout.ts';
import { namespaceOf, namespacePath } from '../network.ts';

/** The kubelet insists on these values. It is shown plain files, and the host's own settings stay as they are. */
export const SHOWN_SYSCTLS = { 'kernel/panic': 10, 'kernel/panic_on_oops': 1, 'vm/overcommit_memory': 1 };

// No SYS_RESOURCE, which some hosts lack; no SYS_MODULE, SYS_TIME or SYS_BOOT, which would reach the host.
const CAPABILITIES = `AUDIT_WRITE BPF CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL MKNOD
  NET_ADMIN NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_NICE SYS_PTRACE`
  .split(/\s+/)
  .map((name) => `CAP_${name}`);

const mount = (type: string, destination: string, ...options: string[]) => ({
  type,
  source: type,
  destination,
  options,
});
const bind = (source: string, destination: string) => ({ type: 'bind', source, destination, options: ['rbind'] });

/** The runc configuration of a node: systemd, in namespaces of its own. */
export function containerSpec(folder: string, name: string, hostname: string) {
  const openFiles = Number(/Max open files\s+\d+\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1]);
  return {
    ociVersion: '1.0.2',
    hostname,
    root: { path: `${folder}/root` },
    process: {
      args: ['/sbin/init'],
      cwd: '/',
      env: ['container=runc', 'HOME=/root', 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'],
      user: { uid: 0, gid: 0 },
      capabilities: { bounding: CAPABILITIES, effective: CAPABILITIES, permitted: CAPABILITIES },
      rlimits: [{ type: 'RLIMIT_NOFILE', soft: openFiles, hard: openFiles }],
    },
    mounts: [
      mount('proc', '/proc'),
      mount('tmpfs', '/dev', 'mode=755'),
      mount('devpts', '/dev/pts', 'newinstance', 'ptmxmode=0666'),
      mount('tmpfs', '/dev/shm'),
      mount('sysfs', '/sys', 'ro'),
      mount('cgroup', '/sys/fs/cgroup', 'rw'),
      mount('tmpfs', '/run', 'mode=755'),
      // containerd's overlays cannot nest in the node's own.
      bind(`${folder}/var`, '/var'),
      bind('/dev/null', '/dev/kmsg'),
      bind(`${folder}/sysctl`, '/run/sysctl'),
    ],
    linux: {
      cgroupsPath: `/${OWNER}/${name}`,
      resources: { devices: [{ allow: true, access: 'rwm' }] },
      readonlyPaths: ['/proc/sys/kernel', '/proc/sys/vm', '/proc/sys/fs', '/proc/sysrq-trigger'],
      namespaces: [
        ...['pid', 'ipc', 'uts', 'mount', 'cgroup'].map((type) => ({ type })),
        { type: 'network', path: namespacePath(namespaceOf(name)) },
      ],
    },
  };
}
