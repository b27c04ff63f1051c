/** An external etcd. It is always healthy, and a node finds it through the flags of its own API server. */
import { compareVersions } from '../../core/policy/version.ts';
import type { Machine } from './machine.ts';
import type { Operations } from './operation.ts';
import { oldestExternalEtcdOf } from './releases.ts';
import type { Shape } from './shape.ts';
import { snapshotOperations } from './snapshots.ts';

export const externalEtcdError = ({ externalEtcd }: Shape, kubeadm: string) =>
  externalEtcd && compareVersions(externalEtcd.version, oldestExternalEtcdOf(kubeadm)) < 0
    ? `this version of kubeadm only supports external etcd version >= ${oldestExternalEtcdOf(kubeadm)}. Current version: ${externalEtcd.version}`
    : '';

const serversOf = (node: Machine) =>
  (node.versionOf('kube-apiserver') && node.programOf('kube-apiserver')?.flags.get('etcd-servers')?.split(',')) || [];

export const externalOperations = {
  async 'external-etcd-status'({ shape: { externalEtcd }, etcd }, node) {
    const answersOf = (index: number) =>
      externalEtcd && {
        version: { etcdserver: externalEtcd.version, etcdcluster: etcd.clusterVersion },
        health: { health: 'true' },
        status: externalEtcd.noGateway ? null : { header: { member_id: String(index + 1) }, leader: '1' },
        list: null,
      };
    return Object.fromEntries(serversOf(node).map((url, index) => [url, answersOf(index) ?? null]));
  },
  async 'snapshot-external'(world, node, given) {
    if (world.shape.externalEtcd?.noGateway || serversOf(node).length === 0)
      throw new Error("No server of the external etcd gave a whole snapshot to the API server's certificate.");
    return snapshotOperations.snapshot(world, node, given);
  },
} satisfies Partial<Operations>;
