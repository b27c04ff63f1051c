import { type Finding, finding, some } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import type { Survey } from '../facts/cluster-facts.ts';
import { kubeletEdits } from '../facts/hand-edits.ts';
import type { Examined } from '../facts/host-facts.ts';

/** What this ConfigMap held is something that only a person can say. */
export const checkKubeletConfig = ({ kubeletConfiguration, configuration, cluster }: Survey) =>
  configuration && !kubeletConfiguration
    ? [
        finding(
          'kubelet-config-missing',
          cluster,
          'The ConfigMap kubelet-config is missing, so no node can join or be upgraded.',
          'On a node that is set up as all should be, run `kubectl -n kube-system create configmap kubelet-config --from-file=kubelet=/var/lib/kubelet/config.yaml`.',
        ),
      ]
    : [];

/** A kubelet gets the ConfigMap's settings only when it is upgraded or joins, so at one version the two can drift apart. */
export function* checkKubeletDrift({ compared, intent }: Examined): Iterable<Finding> {
  const settingsOn = (node: Examined['compared'][number]) => {
    const { edits = [], pending = [] } = kubeletEdits(node, intent)?.edited ?? {};
    return [...edits, ...pending].map(({ name }) => name);
  };
  for (const [setting, nodes] of groupBy(compared, settingsOn))
    yield finding(
      'kubelet-config-drift',
      setting,
      `${setting} on ${some(nodes.map(({ name }) => name))} is not as the kubelet-config ConfigMap has it.`,
      'To roll the ConfigMap out now, run `kubeadm upgrade node phase kubelet-config` on each node, and restart its kubelet.',
    );
}
