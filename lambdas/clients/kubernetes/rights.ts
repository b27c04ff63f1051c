export interface Right {
  group: string;
  resources: string[];
  verbs: string[];
  /** Only these objects, of kube-system. */
  names?: string[];
}

/** Everything that replank may do through the Kubernetes API, by purpose. Whatever else it changes, it changes on a node. */
const RIGHTS: Record<string, Right[]> = {
  'Read versions, cordon, and delete the Node of a terminated instance.': [
    { group: '', resources: ['nodes'], verbs: ['get', 'list', 'patch', 'delete'] },
  ],
  'Read mirror pods, and drain. replank can evict a pod, but cannot delete one past its budget.': [
    { group: '', resources: ['pods'], verbs: ['list'] },
    { group: '', resources: ['pods/eviction'], verbs: ['create'] },
  ],
  "Recognize the cluster, and foresee a drain's trouble.": [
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

const SURGE_RIGHTS: typeof RIGHTS = {
  'Give a Deployment of one pod a second during a drain.': [
    { group: 'apps', resources: ['deployments/scale'], verbs: ['get', 'update'] },
  ],
};

export const rightsFor = ({ surgeSingleReplicas = false }) => ({ ...RIGHTS, ...(surgeSingleReplicas && SURGE_RIGHTS) });
