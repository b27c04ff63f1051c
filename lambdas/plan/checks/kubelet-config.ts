import { type Finding, finding } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import type { ClusterFacts } from '../facts/cluster-facts.ts';
import { kubeletEdits } from '../facts/hand-edits.ts';
import type { ExaminedNode, HostFacts } from '../facts/host-facts.ts';
import { namesOf } from '../list-names.ts';

/** replank cannot recreate a missing kubelet-config ConfigMap, since only a person knows what it held. */
export function* checkKubeletConfig({ kubeletConfiguration, configuration, cluster }: ClusterFacts): Iterable<Finding> {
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
      'To roll the ConfigMap out now, run `kubeadm upgrade node phase kubelet-config` on each node, and restart its kubelet.',
    );
}
