import { intersection, mapValues } from 'es-toolkit';

export interface RbacRule {
  group: string;
  resources: string[];
  verbs: string[];
  /** Limits the rule to these objects in kube-system. */
  names?: string[];
}

/** The RBAC rules that replank needs, by purpose. replank makes every other change through a command on a node. */
const RULES: Record<string, RbacRule[]> = {
  'Read versions, cordon, and delete the Node of a terminated instance.': [
    { group: '', resources: ['nodes'], verbs: ['get', 'list', 'patch', 'delete'] },
  ],
  'Read mirror pods, and drain. replank can evict a pod, but cannot delete a pod to bypass its PodDisruptionBudget.': [
    { group: '', resources: ['pods'], verbs: ['list'] },
    { group: '', resources: ['pods/eviction'], verbs: ['create'] },
  ],
  'Identify the cluster, and find what would block a drain.': [
    { group: '', resources: ['namespaces'], verbs: ['get', 'list'] },
    { group: '', resources: ['persistentvolumes'], verbs: ['list'] },
    { group: 'policy', resources: ['poddisruptionbudgets'], verbs: ['list'] },
  ],
  'See that webhooks and aggregated APIs are up.': [
    {
      group: 'admissionregistration.k8s.io',
      resources: ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'],
      verbs: ['list'],
    },
    { group: 'discovery.k8s.io', resources: ['endpointslices'], verbs: ['list'] },
    { group: 'apiregistration.k8s.io', resources: ['apiservices'], verbs: ['list'] },
  ],
  'Read the add-ons, and the workloads that are health gates.': [
    { group: 'apps', resources: ['deployments', 'statefulsets', 'daemonsets'], verbs: ['get'] },
  ],
  "Read kubeadm's configuration.": [
    { group: '', resources: ['configmaps'], names: ['kubeadm-config', 'kubelet-config'], verbs: ['get'] },
  ],
};

const SURGE_RULES: typeof RULES = {
  'Scale a single-replica Deployment to two replicas during a drain.': [
    { group: 'apps', resources: ['deployments/scale'], verbs: ['get', 'update'] },
  ],
};

const READING = ['get', 'list'];

const withoutWrites = (rules: RbacRule[]) =>
  rules.map((rule) => ({ ...rule, verbs: intersection(rule.verbs, READING) })).filter(({ verbs }) => verbs.length > 0);

export const rbacRulesFor = ({ surgeSingleReplicas = false, planOnly = false }) =>
  planOnly ? mapValues(RULES, withoutWrites) : { ...RULES, ...(surgeSingleReplicas && SURGE_RULES) };
