import { execa } from 'execa';

const PACKAGES = { runc: 'runc', mmdebstrap: 'mmdebstrap', ip: 'iproute2', nsenter: 'util-linux' };

export const onPath = async (program: string) =>
  !(await execa('sh', ['-c', 'command -v "$1"', 'sh', program], { reject: false })).failed;

export function requireRoot() {
  if (process.platform !== 'linux' || process.getuid?.() !== 0) {
    throw new Error('The lab makes namespaces and cgroups, so it needs root on Linux. Run it there with sudo.');
  }
}

/** Installs the few programs that run on the host itself. None of them brings a service along. */
export async function installHostTools(say: (text: string) => void, packages: Record<string, string> = PACKAGES) {
  if (!(await onPath('apt-get'))) {
    throw new Error('The lab builds its nodes from Debian packages and needs apt-get. Run it on Debian or Ubuntu.');
  }
  const missing = [];
  for (const [program, name] of Object.entries(packages)) if (!(await onPath(program))) missing.push(name);
  if (missing.length === 0) return;
  say(`Installing ${missing.join(', ')}`);
  await execa('apt-get', ['update']);
  await execa('apt-get', ['install', '-y', '--no-install-recommends', 'debian-archive-keyring', ...missing], {
    env: { DEBIAN_FRONTEND: 'noninteractive' },
  });
}
