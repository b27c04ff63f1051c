import { type Finding, finding, namesOf } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import { requestedKubeletSettings } from '../../../core/kubeadm/kubelet-change.ts';
import { takesFromKubeadmFile } from '../../../core/kubeadm/kubelet-configuration.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';
import { kubeletEdits } from '../facts/hand-edits.ts';
import type { ExaminedNode, HostFacts } from '../facts/host-facts.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/** replank cannot recreate a missing kubelet-config ConfigMap, since only a person knows what it held. */
export function* checkKubeletConfig({ kubeletConfiguration, configuration, cluster }: RequestFacts): Iterable<Finding> {
  if (configuration && !kubeletConfiguration)
    yield finding(
      'kubelet-config-missing',
      cluster,
      'The ConfigMap kubelet-config is missing, so no node can join or be upgraded.',
      'On a node whose kubelet has the settings that all nodes should have, run `kubectl -n kube-system create configmap kubelet-config --from-file=kubelet=/var/lib/kubelet/config.yaml`.',
    );
}

/**
 * A kubelet gets the ConfigMap's settings only when it is upgraded or joins, so between upgrades its file can drift
 * from the ConfigMap.
 */
export function* checkKubeletDrift({ compared, intent }: HostFacts): Iterable<Finding> {
  const settingsOn = (node: ExaminedNode) => {
    const { edits = [], pending = [] } = kubeletEdits(node, intent)?.edited ?? {};
    return [...edits, ...pending].map(({ name }) => name);
  };
  for (const [setting, nodes] of groupBy(compared, settingsOn))
    yield finding(
      'kubelet-config-drift',
      setting,
      `${setting} on ${namesOf(nodes)} is not as the kubelet-config ConfigMap has it.`,
      'To roll the setting out, name it under configuration.kubelet in a request file, or roll each pool with `replank roll`.',
    );
}

/** kubeadm knows each setting that the request names, and nothing on a node overrules it. */
export function* checkKubeletSettings({ kubelets, intent }: ManifestFacts): Iterable<Finding> {
  const requested = requestedKubeletSettings(intent.configuration?.kubelet);
  for (const { name: setting, value } of requested) {
    // kubeadm leaves out a setting that it does not know, but also one whose value is empty.
    const isEmpty = !value || (Array.isArray(value) && value.length === 0);
    const unknownOn = kubelets.filter((node) => {
      const generated = kubeletEdits(node, intent)?.generated;
      return generated ? !isEmpty && !generated.some(({ name }) => name === setting) : Boolean(node.liveConfig);
    });
    if (unknownOn.length > 0)
      yield finding(
        'kubelet-setting-unknown',
        setting,
        `The kubeadm on ${namesOf(unknownOn)} does not generate a kubelet configuration with ${setting}.`,
        'Check the setting\'s spelling, and the type of its value: a quantity such as "1" needs quotes.',
      );
    const overruledOn = kubelets.filter(
      (node) =>
        !takesFromKubeadmFile(node, setting) ||
        node.settings.some(({ name, file }) => name === setting && file.startsWith('/')),
    );
    if (overruledOn.length > 0)
      yield finding(
        'configuration-overruled',
        `kubelet/${setting}`,
        `The kubelet on ${namesOf(overruledOn)} takes ${setting} from a flag, or from another file than the one that kubeadm writes.`,
        'Change that flag or file with whatever manages it, or have the kubelet read /var/lib/kubelet/config.yaml alone.',
      );
  }
}
