import { type Finding, finding, some } from '../../../core/api/findings.ts';
import { entryOf } from '../../../core/kubeadm/components.ts';
import { daemonSetOf, volumesFromObjects } from '../../../core/kubeadm/self-hosting.ts';
import type { Rendering } from '../facts/rendered-manifests.ts';

/** Each DaemonSet runs whole on the control plane, and one template can stand for what kubeadm renders on every node. */
export function* checkSelfHosted({ daemonSets, controlPlane }: Rendering): Iterable<Finding> {
  for (const [component, { wanted, unfinished }] of daemonSets) {
    const name = daemonSetOf(component);
    const fault =
      wanted === controlPlane.length
        ? unfinished
        : `It has ${wanted} pods for ${controlPlane.length} control-plane nodes`;
    if (fault) yield finding('component-unhealthy', name, `${fault}.`, 'Repair it, or let its rollout finish.');
    const [model, ...others] = controlPlane;
    const odd = others.filter(({ rendered }) => rendered[component]?.digest !== model?.rendered[component]?.digest);
    if (odd.length > 0) {
      const message = `kubeadm renders another pod on ${some(odd.map((node) => node.name))} than on ${model?.name}.`;
      yield finding(
        'self-hosted-pods-differ',
        name,
        message,
        "Give the nodes the same patches, and have each API server advertise its Node's own address.",
      );
    }
    const volumes = model ? volumesFromObjects(entryOf(model.live, component).pod).map((volume) => volume.name) : [];
    if (volumes.length > 0)
      yield finding(
        'certificates-in-secrets',
        name,
        `Its volume ${some(volumes)} comes from Secrets, whose certificates replank neither reads nor renews.`,
        'Renew them yourself.',
      );
  }
}
