import { type Finding, finding } from '../../../core/api/findings.ts';
import { hostOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { successionsOf } from '../facts/control-plane-replacements.ts';
import type { Rendering } from '../facts/rendered-manifests.ts';

/** Control-plane nodes can be replaced: others can be launched and can join, and the cluster can be found afterwards. */
export function* checkSuccessions(rendering: Rendering): Iterable<Finding> {
  const { cluster, controlPlane, dead, kubelets, kubeadm, settings, server } = rendering;
  const successions = successionsOf(rendering) ?? [];
  if (successions.length === 0) return;
  const inPlace = 'or set "controlPlane.strategy" to in-place';
  const size = controlPlane.length + successions.filter(({ old }) => !old || old.dead).length;
  if (settings.controlPlane.maxSurge === 0 && size < 3) {
    yield finding(
      'surge-needed',
      cluster,
      'With fewer than three control-plane nodes, etcd cannot do without one.',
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
      "kubeadm's controlPlaneEndpoint is missing, or is the address or the name of a node that would go.",
      `Give the cluster a load balancer or a name, ${inPlace}.`,
    );
  }
  const hostname = hostOf(new URL(server).host);
  const isByNode = isAddressOfNode(hostname);
  if (isByNode && settings.relay) {
    yield finding(
      'endpoint-is-a-node',
      hostname,
      "The relay's endpoint is the address of a node that would go, and is fixed at deploy time.",
      `Give the relay and the kubeconfig a load balancer or a name, ${inPlace}.`,
    );
  }
  if (rendering.apiTargetGroups.length === 0 && !isByNode) {
    yield finding(
      'endpoint-may-not-follow',
      hostname,
      'replank reaches the API by this, and knows of no target group that would lead it to the new nodes.',
      'Name the target groups in clusters.yaml, or see that it follows by itself.',
    );
  }
  for (const { name, instance, patches, uid, certificates } of controlPlane) {
    if (!instance.group)
      yield finding(
        'control-plane-without-group',
        name,
        'It is in no Auto Scaling group, so there is nothing to launch its successor from.',
        `Put it in one, ${inPlace}.`,
      );
    if (patches.length > 0 || kubelets.some((each) => each.uid === uid && each.patches.length > 0)) {
      yield finding(
        'edit-cannot-be-kept',
        name,
        'The edit would be a patch on this node, which is to be replaced.',
        `Make it a patch that the AMI or the user data has too, ${inPlace}.`,
      );
    }
    if (
      Object.values(certificates.credentials)
        .flat()
        .some(({ authority }) => !authority.hasKey)
    ) {
      yield finding(
        'certificate-cannot-be-issued',
        name,
        "A CA's key is missing, so a new node could not get its certificates.",
        `Put the key back, ${inPlace}.`,
      );
    }
  }
  for (const { name } of dead) {
    yield finding(
      'control-plane-node-dead',
      name,
      'It is not Ready, and Run Command does not reach it. Its member would be removed and its instance terminated, undrained.',
      'Override this if it is dead for good, or else repair it.',
    );
  }
}
