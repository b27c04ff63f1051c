import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/** Warns if the upgrade takes the API down. */
export function* checkApiDowntime(facts: ManifestFacts): Iterable<Finding> {
  const { controlPlane, cluster, replacesControlPlane, hop, kubeadm } = facts;
  // Two API servers can restart one after the other, but two etcd members lose quorum when either stops.
  const enough = kubeadm.etcd.external ? 2 : 3;
  const restarts = controlPlane.some(({ needsUpgrade, next }) => needsUpgrade || next.etcd || next['kube-apiserver']);
  if (restarts && !(replacesControlPlane && hop.kind === 'version') && controlPlane.length < enough) {
    yield finding(
      'api-downtime',
      cluster,
      `With fewer than ${enough === 2 ? 'two' : 'three'} control-plane nodes, the API is down while a node is upgraded. Workloads keep running.`,
      'Choose a quiet time.',
    );
  }
}
