/** Everything that replank may do through the Kubernetes API. Whatever else it changes, it changes on a node. */
export const RBAC_MANIFEST = `# The credential that replank uses. Apply it with: replank rbac | kubectl apply -f -
apiVersion: v1
kind: ServiceAccount
metadata: { name: replank, namespace: kube-system }
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: replank
  namespace: kube-system
  annotations: { kubernetes.io/service-account.name: replank }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: replank }
rules:
  # Read versions, cordon, and delete the Node of a terminated instance.
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete] }
  # Read mirror pods, and drain. replank can evict a pod, but cannot delete one past its budget.
  - { apiGroups: [""], resources: [pods], verbs: [list] }
  - { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: replank }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: kube-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: replank, namespace: kube-system }
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: [kubeadm-config], verbs: [get] }
  - { apiGroups: [apps], resources: [daemonsets], resourceNames: [kube-proxy], verbs: [get] }
  - { apiGroups: [apps], resources: [deployments], resourceNames: [coredns], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: replank, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: kube-system }]
`;
