import { type Finding, finding } from '../../../core/api/findings.ts';
import { coversControlPlane } from '../../../core/api/scope.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

/** Combinations of control-plane layout, upgrade strategy and request that replank does not support. */
export function* checkShape(facts: ControlPlaneFacts): Iterable<Finding> {
  const { cluster, etcd, isSelfHosted, movesToTls, replacesControlPlane, intent, controlPlane } = facts;
  const unsupported = (message: string, remedy: string) => finding('shape-unsupported', cluster, message, remedy);
  const unusual = [
    !etcd && 'external etcd',
    isSelfHosted && 'self-hosted components',
    movesToTls && 'etcd in plain HTTP',
  ].find(Boolean);
  if (isSelfHosted && intent.kind === 'renew-certificates')
    yield unsupported(
      "replank renews a self-hosted component's certificates only when it changes that component's DaemonSet.",
      'Run `kubeadm certs renew all` on each control-plane node, and restart the DaemonSets and etcd.',
    );
  if (!coversControlPlane(intent)) return;
  if (replacesControlPlane && unusual)
    yield unsupported(
      `replank does not replace the nodes of a control plane with ${unusual}.`,
      'Set "controlPlane.strategy" to in-place.',
    );
  if (isSelfHosted && movesToTls)
    yield unsupported(
      "etcd is in plain HTTP, and the API server's DaemonSet cannot be switched to TLS one node at a time.",
      'Move etcd to TLS by hand first.',
    );
  if (isSelfHosted && intent.configuration?.apiServer?.certSANs)
    yield unsupported(
      "replank does not give a self-hosted API server's certificate other names.",
      'Issue the certificate yourself, and leave certSANs out.',
    );
  const urls = controlPlane.flatMap(({ etcdUrl }) => etcdUrl ?? []);
  if (new Set(urls).size < urls.length)
    yield unsupported(
      `Several etcd members serve HTTP at ${urls[0]}, so no node can ask another's member about its health.`,
      "Give --advertise-client-urls each node's own address, and have any --listen-client-http-urls listen there too.",
    );
  if (!etcd && (intent.etcdImageTag ?? intent.configuration?.etcd))
    yield unsupported('The request changes etcd, which is external.', 'Leave the etcd settings out of the request.');
}
