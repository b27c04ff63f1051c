import { type Finding, finding } from '../../../core/api/findings.ts';
import type { Rendering } from '../facts/rendered-manifests.ts';

/** What the upgrade will do that nobody should learn of afterwards. */
export function* checkSideEffects({
  controlPlane,
  cluster,
  replacesControlPlane,
  hop,
  kubeadm,
}: Rendering): Iterable<Finding> {
  // Two API servers take turns, but two etcd members have no quorum without each other.
  const enough = kubeadm.etcd.external ? 2 : 3;
  const stale = controlPlane.filter(({ rolls }) => rolls);
  const restarts = stale.length > 0 || controlPlane.some(({ next }) => next.etcd ?? next['kube-apiserver']);
  if (restarts && !(replacesControlPlane && hop.kind === 'version') && controlPlane.length < enough) {
    yield finding(
      'api-downtime',
      cluster,
      `With fewer than ${enough === 2 ? 'two' : 'three'} control-plane nodes, the API is down while one changes. Workloads keep running.`,
      'Choose a quiet time.',
    );
  }
}
