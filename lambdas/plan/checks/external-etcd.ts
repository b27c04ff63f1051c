import { type Finding, finding } from '../../../core/api/findings.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { whyExternalEtcdIsUnhealthy } from '../../clients/run-command/etcd.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/**
 * Every API server reaches a healthy external etcd, which each hop's kubeadm accepts and of which replank can take a
 * snapshot.
 */
export function* checkExternalEtcd({ controlPlane, laterHops, cluster }: ManifestFacts): Iterable<Finding> {
  for (const { name, externalEtcd } of controlPlane) {
    const fault = externalEtcd && whyExternalEtcdIsUnhealthy(externalEtcd);
    if (fault)
      yield finding(
        'etcd-member-unhealthy',
        name,
        `Checked from ${name} with the API server's certificate, ${fault}.`,
        'Repair the external etcd first.',
      );
  }
  for (const { etcdObjection, rendered } of [...controlPlane, ...laterHops]) {
    if (!etcdObjection) continue;
    const version = tagOf(rendered['kube-apiserver'].image);
    yield finding(
      'external-etcd-too-old',
      version,
      `The kubeadm of ${version} refuses the external etcd: ${etcdObjection}`,
      'Upgrade etcd first.',
    );
  }
  const servers = controlPlane.flatMap(({ externalEtcd = [] }) => externalEtcd);
  if (servers.some(({ healthy }) => healthy) && !servers.some(({ hasGateway }) => hasGateway)) {
    const message =
      "etcd's JSON gateway is off, or closed to the API server's certificate, so replank can take no snapshot.";
    yield finding('external-etcd-no-snapshot', cluster, message, 'Take a snapshot yourself, and override this.');
  }
}
