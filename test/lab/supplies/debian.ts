import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { execa } from 'execa';
import { CACHE, ROOTFS } from '../layout.ts';
import { cached } from './cache.ts';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
const ROOTFS_PACKAGES = [
  'systemd',
  'systemd-sysv',
  'containerd',
  'runc',
  'containernetworking-plugins',
  'iptables',
  'iproute2',
  'conntrack',
  'ethtool',
  'curl',
  'procps',
  'mount',
  'openssl',
  'dnf',
  'dnf-plugins-core',
  'rpm',
  'openssh-server',
  'kmod',
  // For the load balancer, the images and the package repositories, so that the host needs none of them.
  'haproxy',
  'busybox-static',
  'gnupg',
  'createrepo-c',
  'apt-utils',
];

async function mirror() {
  if (process.env.REPLANK_LAB_DEBIAN_MIRROR) return process.env.REPLANK_LAB_DEBIAN_MIRROR;
  const { stdout } = await execa('apt-get', ['--print-uris', 'update']);
  const found = /^'(\S+\/debian)\/dists\/(bookworm|trixie|forky|sid|stable)\//m.exec(stdout)?.[1];
  if (!found)
    throw new Error("This machine's apt sources name no Debian mirror. Set REPLANK_LAB_DEBIAN_MIRROR to one.");
  return found;
}

/** The file system that all nodes share. */
export const rootfs = () =>
  cached(ROOTFS, ROOTFS_PACKAGES, async (draft) => {
    // In a mount namespace of its own, so that an interrupted build leaves no mount behind.
    await execa('unshare', [
      '--mount',
      'mmdebstrap',
      '--mode=root',
      '--variant=minbase',
      `--keyring=${KEYRING}`,
      `--include=${ROOTFS_PACKAGES.join(',')}`,
      'bookworm',
      draft,
      await mirror(),
    ]);
  });

/** Runs a script with the nodes' programs, in `folder`. Its mounts and any daemon that it starts end with it. */
export function inRootfs(folder: string, script: string) {
  const enter = `mount --bind "$1" ${ROOTFS}/mnt; mount --rbind /dev ${ROOTFS}/dev; mount -t proc proc ${ROOTFS}/proc
    for each in tmp var/tmp root run; do mount -t tmpfs tmpfs ${ROOTFS}/$each; done
    exec chroot ${ROOTFS} env -i HOME=/root PATH=/usr/sbin:/usr/bin bash -euc "cd /mnt; $2"`;
  return execa('unshare', ['--mount', '--pid', '--fork', 'sh', '-ec', enter, 'sh', folder, script]);
}

type Suite = 'bookworm' | 'trixie' | 'sid';

/** The files of some packages as a Debian suite has them, fetched without touching the host's own apt state. */
export const filesOf = (suite: Suite, ...packages: string[]) =>
  cached(`${CACHE}/debian/${suite}-${packages[0]}`, packages, async (draft) => {
    const apt = `${draft}/apt`;
    await mkdir(`${apt}/lists/partial`, { recursive: true });
    await writeFile(`${apt}/sources.list`, `deb [signed-by=${KEYRING}] ${await mirror()} ${suite} main\n`);
    const options = [
      `Dir::Etc::SourceList=${apt}/sources.list`,
      'Dir::Etc::SourceParts=-',
      `Dir::State::Lists=${apt}/lists`,
      `Dir::Cache=${apt}`,
      'Dir::State::Status=/dev/null',
      'Acquire::Languages=none',
      'APT::Sandbox::User=root',
    ].map((option) => `-o${option}`);
    await execa('apt-get', [...options, 'update', '--error-on=any']);
    await execa('apt-get', [...options, 'download', ...packages], { cwd: apt });
    for (const file of await readdir(apt)) {
      if (file.endsWith('.deb')) await execa('dpkg-deb', ['-x', `${apt}/${file}`, draft]);
    }
    await rm(apt, { recursive: true });
  });

export async function etcdOf(suite: Suite) {
  const bin = `${await filesOf(suite, 'etcd-server', 'etcd-client')}/usr/bin`;
  const { stdout } = await execa(`${bin}/etcd`, ['--version']);
  return { bin, tag: `${/\d+\.\d+\.\d+/.exec(stdout)?.[0]}-0` };
}
