import { type Finding, finding } from '../../../core/api/findings.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { whyExternalIsSick } from '../../clients/run-command/etcd.ts';
import type { Rendering } from '../facts/rendered-manifests.ts';

/** Every API server reaches a healthy etcd that each hop's kubeadm takes, and that gives a snapshot. */
export function* checkExternalEtcd({ controlPlane, later, cluster }: Rendering): Iterable<Finding> {
  for (const { name, externalEtcd } of controlPlane) {
    const fault = externalEtcd && whyExternalIsSick(externalEtcd);
    if (fault)
      yield finding('etcd-member-unhealthy', name, `With its API server's certificate, ${fault}.`, 'Repair it first.');
  }
  for (const { etcdObjection, rendered } of [...controlPlane, ...later]) {
    if (!etcdObjection) continue;
    yield finding(
      'external-etcd-too-old',
      tagOf(rendered['kube-apiserver'].image),
      `Its kubeadm says: ${etcdObjection}`,
      'Upgrade etcd first.',
    );
  }
  const servers = controlPlane.flatMap(({ externalEtcd = [] }) => externalEtcd);
  if (servers.some(({ healthy }) => healthy) && !servers.some(({ hasGateway }) => hasGateway)) {
    const message =
      "etcd's JSON gateway is off, or closed to the API server's certificate, so replank can take no snapshot.";
    yield finding('external-etcd-no-snapshot', cluster, message, 'Take one yourself, and override this.');
  }
}
