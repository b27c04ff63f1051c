import { mkdir } from 'node:fs/promises';
import { execa } from 'execa';
import { HUB, STATE } from '../layout.ts';
import { type Machine, onNode } from '../node/machine.ts';
import { startServer } from '../servers/start.ts';
import { etcdOf } from '../supplies/debian.ts';

const FOLDER = `${STATE}/external-etcd`;
const ON_NODE = '/etc/kubernetes/pki/external';
const PORTS = [2379, 2479, 2579];

const CERTIFICATES = `
new() { name=$1; shift; openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj "/CN=$name" -keyout "$name.key" -out "$name.crt" "$@"; }
new ca
for name in server client; do new $name -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:${HUB}; done`;

/** Three members on the hub, which take only a certificate that these nodes are given. Returns kubeadm's section for them. */
export async function startExternalEtcd(nodes: Machine[]) {
  const { bin } = await etcdOf('sid');
  await mkdir(FOLDER);
  await execa('sh', ['-ec', CERTIFICATES], { cwd: FOLDER });
  const peerAt = (port: number) => `http://127.0.0.1:${port + 1}`;
  await Promise.all(
    PORTS.map((port) => {
      const flags = {
        name: port,
        'data-dir': `${FOLDER}/${port}`,
        'initial-cluster': PORTS.map((each) => `${each}=${peerAt(each)}`).join(),
        'listen-client-urls': `https://${HUB}:${port}`,
        'advertise-client-urls': `https://${HUB}:${port}`,
        'listen-peer-urls': peerAt(port),
        'initial-advertise-peer-urls': peerAt(port),
        'client-cert-auth': true,
        'cert-file': `${FOLDER}/server.crt`,
        'key-file': `${FOLDER}/server.key`,
        'trusted-ca-file': `${FOLDER}/ca.crt`,
      };
      return startServer(
        `etcd-${port}`,
        [`${bin}/etcd`, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)],
        `${HUB}:${port}`,
      );
    }),
  );
  const { stdout: input } = await execa('tar', ['-c', 'ca.crt', 'client.crt', 'client.key'], {
    cwd: FOLDER,
    encoding: 'buffer',
    stripFinalNewline: false,
  });
  for (const node of nodes) await onNode(node, ['sh', '-c', `mkdir -p ${ON_NODE} && tar -C ${ON_NODE} -x`], { input });
  const files = { caFile: `${ON_NODE}/ca.crt`, certFile: `${ON_NODE}/client.crt`, keyFile: `${ON_NODE}/client.key` };
  return { external: { endpoints: PORTS.map((port) => `https://${HUB}:${port}`), ...files } };
}

export const externalEtcdPids = async () =>
  (await execa('pgrep', ['-f', '--', `--data-dir=${FOLDER}/`])).stdout.split('\n');
