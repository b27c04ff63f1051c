import type { Manifest } from '../../core/kubeadm/manifest.ts';
import { type ControlPlaneNode, etcdMemberOf } from '../../core/run/records.ts';

/** The parameters that etcdutl needs to create the data directory of this node's member. */
export const membershipOf = (node: ControlPlaneNode, all: ControlPlaneNode[]) => ({
  DATA_DIR: etcdMemberOf(node).dataDir,
  NAME: etcdMemberOf(node).name,
  RESTORE_IMAGE: etcdMemberOf(node).restoreImage ?? '',
  PEERS: all
    .map(etcdMemberOf)
    .map(({ name, peerUrl }) => `${name}=${peerUrl}`)
    .join(','),
});

const EVERY_ADDRESS = ['0.0.0.0', '[::]'];

/** The URL where a member serves HTTP. With --listen-client-http-urls, its advertised URL serves only gRPC. */
function httpUrlOf(flags: Manifest['flags']) {
  const advertised = flags.get('advertise-client-urls')?.split(',')[0] ?? 'http://localhost:2379';
  const host = URL.parse(advertised)?.hostname ?? '';
  const listeners = (flags.get('listen-client-http-urls')?.split(',') ?? []).flatMap((url) => URL.parse(url) ?? []);
  const reachable = listeners.find(({ hostname }) => [host, ...EVERY_ADDRESS].includes(hostname));
  return reachable ? `${reachable.protocol}//${host}:${reachable.port}` : (listeners[0]?.origin ?? advertised);
}

export const etcdIdentityOf = ({ flags, hostPathOf }: Manifest, nodeName: string) => ({
  name: flags.get('name') ?? nodeName,
  url: httpUrlOf(flags),
  peerUrl: flags.get('initial-advertise-peer-urls')?.split(',')[0] ?? 'http://localhost:2380',
  dataDir: hostPathOf(flags.get('data-dir')) ?? '/var/lib/etcd',
});
