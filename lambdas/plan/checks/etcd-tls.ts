import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { coversControlPlane } from '../../../core/api/scope.ts';
import { unusableSans, usesPlainHttp } from '../../../core/kubeadm/etcd-tls.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

export function* checkEtcdTls({ cluster, kubeadm, controlPlane, intent }: ControlPlaneFacts): Iterable<Finding> {
  if (!coversControlPlane(intent)) return;
  const plain = controlPlane.flatMap(({ name, live }) => (live.etcd && usesPlainHttp(live.etcd) ? name : []));
  if (plain.length > 0) {
    const message = `etcd on ${listNames(plain)} is in plain HTTP. The run moves it to TLS, after which every client needs a certificate.`;
    yield finding(
      'etcd-moves-to-tls',
      cluster,
      message,
      `Give any other etcd client, such as a backup job, a certificate signed by ${kubeadm.certificatesDir}/etcd/ca.crt.`,
    );
  }
  for (const { list, name } of unusableSans(kubeadm)) {
    const message = `${name} in etcd.local.${list} is neither an address nor a DNS name. The run leaves it out of certificates, and of kubeadm-config.`;
    yield finding(
      'etcd-san-unusable',
      name,
      message,
      'Correct the name in the kubeadm-config ConfigMap, if a client needs it.',
    );
  }
}
