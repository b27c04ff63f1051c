import { type Finding, warning } from '../../../model/plan.ts';
import { sameVersion } from '../../../model/version.ts';
import type { Rendering } from '../rendering.ts';

/** What the upgrade will do that nobody should learn of afterwards. */
export function* checkSideEffects({ controlPlane, request }: Rendering): Iterable<Finding> {
  const stale = controlPlane.filter(({ kubelet }) => !sameVersion(kubelet, request.to));
  const restarts = stale.length > 0 || controlPlane.some(({ next }) => next.etcd ?? next['kube-apiserver']);
  if (restarts && controlPlane.length < 3) {
    yield warning(
      'api-downtime',
      request.cluster,
      'With fewer than three control-plane nodes, the API is down while one changes. Workloads keep running.',
      'Choose a quiet time.',
    );
  }
  for (const { name } of stale.filter(({ packaged }) => packaged)) {
    yield warning(
      'packaged-kubelet',
      name,
      'A package owns the kubelet here. replank replaces the binaries, and the package database will not know.',
      `Keep the packages on hold, or install those of ${request.to} afterwards.`,
    );
  }
}
