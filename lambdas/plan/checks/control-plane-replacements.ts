import { type Finding, finding } from '../../../core/api/findings.ts';
import { hostOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { replacementsOf } from '../facts/control-plane-replacements.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/**
 * Control-plane nodes can be replaced: new nodes can be launched and can join, and the API stays reachable afterwards.
 */
export function* checkControlPlaneReplacements(facts: ManifestFacts): Iterable<Finding> {
  const { cluster, controlPlane, dead, kubelets, kubeadm, settings, server } = facts;
  const replacements = replacementsOf(facts) ?? [];
  if (replacements.length === 0) return;
  const inPlace = 'or set "controlPlane.strategy" to in-place';
  const size = controlPlane.length + replacements.filter(({ old }) => !old || old.dead).length;
  if (settings.controlPlane.maxSurge === 0 && size < 3) {
    yield finding(
      'surge-needed',
      cluster,
      'With fewer than three control-plane nodes, etcd loses quorum if an old node is removed before its replacement has joined.',
      `Set "controlPlane.maxSurge" to 1, ${inPlace}.`,
    );
  }
  const isAddressOfNode = (host: string) =>
    controlPlane.some(({ addresses, instance }) =>
      [...addresses, ...instance.addresses, instance.publicAddress].includes(host),
    );
  const isNameOfNode = (host: string) =>
    controlPlane.some(({ name, instance }) => [name, ...instance.dnsNames].includes(host.toLowerCase()));
  const endpoint = hostOf(kubeadm.controlPlaneEndpoint ?? '');
  if (!endpoint || isAddressOfNode(endpoint) || isNameOfNode(endpoint)) {
    yield finding(
      'endpoint-is-a-node',
      cluster,
      "kubeadm's controlPlaneEndpoint is missing, or is the address or the name of a node that would be terminated.",
      `Give the cluster a load balancer or a DNS name, ${inPlace}.`,
    );
  }
  const hostname = hostOf(new URL(server).host);
  const usesNodeAddress = isAddressOfNode(hostname);
  if (usesNodeAddress && settings.relay) {
    yield finding(
      'endpoint-is-a-node',
      hostname,
      `The relay's endpoint ${hostname} is the address of a node that would be terminated, and is fixed at deploy time.`,
      `Give the relay and the kubeconfig a load balancer or a DNS name, ${inPlace}.`,
    );
  }
  if (facts.apiTargetGroups.length === 0 && !usesNodeAddress) {
    yield finding(
      'endpoint-may-not-follow',
      hostname,
      `replank reaches the API at ${hostname}, and knows of no target group that would route that name to the new nodes.`,
      'Name the target groups in clusters.yaml, or override this if the name will lead to the new nodes without replank.',
    );
  }
  for (const { name, instance, patches, uid, certificates } of controlPlane) {
    if (!instance.group)
      yield finding(
        'control-plane-without-group',
        name,
        `${name} is in no Auto Scaling group, so there is nothing to launch its replacement from.`,
        `Attach its instance to an Auto Scaling group, ${inPlace}.`,
      );
    if (patches.length > 0 || kubelets.some((each) => each.uid === uid && each.patches.length > 0)) {
      yield finding(
        'edit-cannot-be-kept',
        name,
        `The hand edit would be kept as a patch on ${name}, and that node is to be replaced.`,
        `Make the edit a patch that the AMI or the user data has too, ${inPlace}.`,
      );
    }
    const credentials = Object.values(certificates.credentials).flat();
    if (credentials.some(({ authority }) => !authority.hasKey)) {
      yield finding(
        'certificate-cannot-be-issued',
        name,
        `A CA's key is missing on ${name}, so a new node could not get its certificates.`,
        `Put the key back, ${inPlace}.`,
      );
    }
  }
  for (const { name } of dead) {
    yield finding(
      'control-plane-node-dead',
      name,
      `${name} is not Ready, and Run Command does not reach it. Its etcd member would be removed and its instance terminated, undrained.`,
      'Override this if the node is dead for good, or else repair it.',
    );
  }
}
