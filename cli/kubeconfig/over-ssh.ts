/** With --ssh, a kubeconfig and the user's own ssh configuration stand in for a clusters file and a deployment. */

import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { once } from 'es-toolkit';
import { execa } from 'execa';
import * as z from 'zod';
import { Entry, PLACEHOLDER_ACCOUNT } from '../../cdk/clusters-file.ts';
import { ClusterName, ClusterSettings } from '../../core/api/cluster-settings.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { digestOfValue } from '../../core/kubeadm/manifest.ts';
import { NotYet, Refused } from '../../core/run/errors.ts';
import { readClusterUid } from '../../lambdas/clients/kubernetes/control-plane.ts';
import { isManaged, listNodes } from '../../lambdas/clients/kubernetes/nodes.ts';
import type { LocalCluster } from '../../local/open.ts';
import { writeAtomically } from '../init/writing.ts';
import type { Options, SshCluster } from '../invocation.ts';
import { indent, say, timestamp } from '../terminal.ts';
import { clusterNameIn, type Kubeconfig, requireKubeconfig } from './finding.ts';
import { apiOf, selfContained } from './self-contained.ts';

/** What is remembered of a cluster, so that a run can be rolled back while the API is down. */
const Remembered = z.object({
  name: ClusterName,
  uid: Entry.shape.uid.unwrap(),
  /** The API server's URL and its CA. Tunnels to different clusters often share a URL. */
  serverDigest: z.string(),
  seenAt: z.iso.datetime(),
  binaries: z.string().optional(),
  nodes: z.array(z.object({ name: z.string(), address: z.union([z.ipv4(), z.ipv6()]), isControlPlane: z.boolean() })),
});
type Remembered = z.infer<typeof Remembered>;

/** The state has etcd snapshots, so it stays out of the working folder, which may be a repository. */
const stateHome = () => join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'replank');
const fileOf = (uid: string) => join(stateHome(), uid, 'cluster.json');

const allRemembered = () =>
  (existsSync(stateHome()) ? readdirSync(stateHome()) : [])
    .map(fileOf)
    .filter(existsSync)
    .map((file) => Remembered.parse(JSON.parse(readFileSync(file, 'utf8'))))
    .sort((a, b) => b.seenAt.localeCompare(a.seenAt));

async function readCluster(found: Kubeconfig): Promise<Remembered> {
  const api = await apiOf(found);
  const serverDigest = digestOfValue([api.server, api.cluster?.caData ?? '']);
  try {
    const [uid, nodes] = await Promise.all([readClusterUid(api), listNodes(api)]);
    return Remembered.parse({
      name: clusterNameIn(found),
      ...allRemembered().find((each) => each.uid === uid),
      uid,
      serverDigest,
      seenAt: new Date().toISOString(),
      nodes: nodes
        .filter(isManaged)
        .flatMap(({ name, addresses: [address], isControlPlane }) =>
          address ? { name, address, isControlPlane } : [],
        ),
    });
  } catch (error) {
    if (!(error instanceof NotYet)) throw error;
    const last = allRemembered().find((each) => each.serverDigest === serverDigest);
    if (!last) throw new Error(`replank ${error.message}. Check that kubectl can do that with this kubeconfig.`);
    say(`replank ${error.message}. It goes by the nodes that it saw at ${timestamp(last.seenAt)}.`);
    return last;
  }
}

const AS_ROOT = `sh -c 'if [ "$(id -u)" = 0 ]; then exec "$0"; else exec sudo -n "$0"; fi'`;

/** A socket's path has about 100 bytes at most, which rules out the home folder, and macOS's folder for temporary files. */
const socketFolder = once(() => {
  const folder = mkdtempSync('/tmp/replank-');
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
});

/** A node's commands share one connection, which also keeps the port open to which the node sends its snapshot. */
const sshOptions = () =>
  [
    'BatchMode=yes',
    'ConnectTimeout=10',
    'ServerAliveInterval=10',
    'RequestTTY=no',
    'LogLevel=ERROR',
    'ControlMaster=auto',
    `ControlPath=${socketFolder()}/%C`,
    'ControlPersist=60',
  ].flatMap((option) => ['-o', option]);

const ssh = (...words: string[]) => execa('ssh', [...sshOptions(), ...words], { reject: false, stdin: 'ignore' });

/** Opens the connections before two commands can race to do so, and says why ssh fails in ssh's own words. */
async function whyUnreachable({ name, address }: Remembered['nodes'][number]) {
  const { failed, stderr, shortMessage } = await ssh(address, AS_ROOT, 'true');
  if (failed) return [`${name} (${address}): ${stderr.trim() || shortMessage}`];
  // Port 9 is the discard service, so nothing is exposed.
  if ((await ssh('-O', 'forward', '-R', '0:127.0.0.1:9', address)).failed)
    say(
      `sshd on ${name} refuses to forward a port, so a run would stop at its snapshot, before any change. Set AllowTcpForwarding there.`,
    );
  return [];
}

/** With `reachesNodes`, refuses a cluster of whose control-plane nodes ssh reaches none. */
export async function clusterOverSsh(options: Options, reachesNodes: boolean): Promise<SshCluster> {
  const found = requireKubeconfig(options);
  const seen = await readCluster(found);
  const cluster = { ...seen, binaries: options.binaries ?? seen.binaries };
  const { name, uid, binaries, nodes } = cluster;
  const settings = ClusterSettings.safeParse({ kubeconfigSecret: `replank/${name}`, uid, binaries });
  if (!settings.success) throw new Refused(`--${problemsIn(settings.error)}`);
  mkdirSync(join(stateHome(), uid), { recursive: true, mode: 0o700 });
  writeAtomically(fileOf(uid), JSON.stringify(cluster));

  const controlPlane = reachesNodes ? nodes.filter(({ isControlPlane }) => isControlPlane) : [];
  const failures = (await mapConcurrently(controlPlane, whyUnreachable)).flat();
  const problem = `${indent(failures.join('\n'))}\n\`ssh ADDRESS\` has to give root, or a user with sudo, without a question. Give the user, the key and any jump host in ~/.ssh/config.`;
  if (failures.length > 0 && failures.length === controlPlane.length)
    throw new Refused(`ssh reaches no control-plane node as root:\n${problem}`);
  if (failures.length > 0) say(`ssh does not reach every control-plane node as root:\n${problem}`);

  const entry: LocalCluster = {
    name,
    account: PLACEHOLDER_ACCOUNT,
    region: 'us-east-1',
    profile: undefined,
    labels: {},
    settings: settings.data,
    file: fileOf(uid),
    local: {
      kubeconfig: options.kubeconfig ?? '',
      nodeCommand: ['ssh', ...sshOptions(), '-R', '{port}:127.0.0.1:{port}', '{address}', AS_ROOT],
      addresses: nodes.map(({ address }) => address),
      uploadAddress: '127.0.0.1',
    },
    readKubeconfig: () => selfContained(found),
  };
  return { entry, place: `the context ${found.context}, at ${found.origin}, over ssh` };
}
