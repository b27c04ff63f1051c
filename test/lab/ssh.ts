/** An sshd on every node, which `ssh ADDRESS` on the lab's network reaches as root. */
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { execa } from 'execa';
import { STATE } from './layout.ts';
import { type Machine, onNode } from './node/machine.ts';
import { filesOf } from './supplies/debian.ts';
import { installHostTools } from './supplies/host.ts';

/** It stands in for the user's ~/.ssh/config, which is the host's. */
export const SSH_CONFIG = `${STATE}/ssh/config`;
const KEY = `${STATE}/ssh/key`;

/** The user `admin` has the same key, and may use sudo. sshd keeps its default limits. */
const SET_UP = `key=$(cat)
  useradd --create-home --password '*' admin
  for home in /root /home/admin; do mkdir -p $home/.ssh; echo "$key" >$home/.ssh/authorized_keys; done
  printf '%s\\n' 'Defaults !pam_session, !pam_setcred, !pam_acct_mgmt' 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers
  systemd-run --quiet --unit=lab-sshd --property=RuntimeDirectory=sshd /usr/sbin/sshd -D -o UsePAM=no`;

export async function startSshd(nodes: Machine[], say: (text: string) => void) {
  await installHostTools(say, { ssh: 'openssh-client' });
  const sudo = await filesOf('bookworm', 'sudo');
  await mkdir(`${STATE}/ssh`);
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', KEY]);
  const settings = [
    'User root',
    `IdentityFile ${KEY}`,
    'StrictHostKeyChecking accept-new',
    `UserKnownHostsFile ${STATE}/ssh/known_hosts`,
    'LogLevel ERROR',
  ];
  await writeFile(SSH_CONFIG, `Host *\n${settings.join('\n')}\n`);
  await writeFile(`${STATE}/bin/ssh`, `#!/bin/sh\nexec /usr/bin/ssh -F ${SSH_CONFIG} "$@"\n`, { mode: 0o755 });
  for (const node of nodes) {
    await execa('cp', ['-a', `${sudo}/usr`, `${sudo}/etc`, `${STATE}/nodes/${node.name}/root`]);
    await onNode(node, ['sh', '-ec', SET_UP], { input: await readFile(`${KEY}.pub`) });
  }
}
