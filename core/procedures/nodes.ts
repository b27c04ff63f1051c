/** Upgrading kubelets: those of the control plane one at a time, and those of each pool of workers. */
import { about, either, hooks, type Part, phase, steps, titled, when } from './sequence.ts';
import type { Step } from './steps.ts';

type NodeName = NonNullable<Step['node']>;

/** The steps are about this node. */
export const onNode = <Node extends NodeName>(...parts: Part<Node>[]) =>
  about<Node>(({ name, instanceId }) => ({ node: { name, instanceId } }), ...parts);

/** With `soaks`, the node is a canary: the cluster has to stay healthy for its `soakSeconds`, and then hooks are called. */
export const checkHealth = steps<{ soaks: boolean; node?: NodeName }>(
  about(({ soaks }) => ({ soak: soaks || undefined }), 'check-health'),
  when(
    'soaks',
    about(({ node }) => ({ node, components: undefined }), hooks('after-canary')),
  ),
);

export const uncordonNode = phase<NodeName>('node', onNode('uncordon'));

/** In a rollback, `attempt` is the attempt whose backup has the old kubelet. */
type KubeletChange = NodeName & Pick<Step, 'attempt'> & { restartsStaticPods: boolean };

export const changeControlPlaneKubelet = phase<KubeletChange>(
  'node',
  onNode<KubeletChange>(
    hooks('before-drain'),
    'drain',
    when('restartsStaticPods', 'leave-balancer'),
    about(({ attempt }) => ({ attempt }), 'upgrade-kubelet'),
    when('restartsStaticPods', 'rejoin-balancer'),
    'uncordon',
    hooks('after-node-ready'),
  ),
);

export const upgradeControlPlaneKubelet = titled<KubeletChange & { soaks: boolean; node: NodeName }>(
  "Upgrade a control-plane node's kubelet",
  changeControlPlaneKubelet,
  phase('node', checkHealth),
);

interface PoolFacts {
  name: string;
  waves: number;
  getsNewAmi: boolean;
  hasOldNodes: boolean;
  isReplaced: boolean;
}

/** One step upgrades all the nodes of a pool, so that the workflow's history does not grow with their number. */
export const upgradePool = titled<PoolFacts>(
  'Upgrade a pool',
  about(
    ({ name }) => ({ phase: 'node', pool: name }),
    when('getsNewAmi', 'set-image'),
    when(
      'hasOldNodes',
      about(({ waves }) => ({ waves }), either('isReplaced', 'replace-pool', 'upgrade-pool')),
    ),
  ),
);
