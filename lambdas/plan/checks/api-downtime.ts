import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/** Warns if the upgrade takes the API down. */
export function* checkApiDowntime({
  controlPlane,
  cluster,
  replacesControlPlane,
  hop,
  kubeadm,
}: ManifestFacts): Iterable<Finding> {
  // Two API servers can restart one after the other, but two etcd members lose quorum when either stops.
  const enough = kubeadm.etcd.external ? 2 : 3;
  const stale = controlPlane.filter(({ needsUpgrade }) => needsUpgrade);
  const restarts = stale.length > 0 || controlPlane.some(({ next }) => next.etcd ?? next['kube-apiserver']);
  if (restarts && !(replacesControlPlane && hop.kind === 'version') && controlPlane.length < enough) {
    yield finding(
      'api-downtime',
      cluster,
      `With fewer than ${enough === 2 ? 'two' : 'three'} control-plane nodes, the API is down while a node is upgraded. Workloads keep running.`,
      'Choose a quiet time.',
    );
  }
}
