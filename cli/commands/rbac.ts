import { type RbacRule, rbacRulesFor } from '../../lambdas/clients/kubernetes/rbac.ts';

const rule = ({ group, resources, names, verbs }: RbacRule) =>
  `  - { apiGroups: ["${group}"], resources: [${resources.join(', ')}], ${names ? `resourceNames: [${names.join(', ')}], ` : ''}verbs: [${verbs.join(', ')}] }`;

type Options = Parameters<typeof rbacRulesFor>[0];

const rules = (byName: boolean, options: Options) =>
  Object.entries(rbacRulesFor(options))
    .map(([purpose, rights]) => [purpose, rights.filter(({ names }) => Boolean(names) === byName)] as const)
    .flatMap(([purpose, rights]) => (rights.length > 0 ? [`  # ${purpose}`, ...rights.map(rule)] : []))
    .join('\n');

export const rbacManifest = (
  options: Options,
) => `# The credential that replank uses. Apply it with: replank rbac | kubectl apply -f -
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
${rules(false, options)}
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
${rules(true, options)}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: replank, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: replank }
subjects: [{ kind: ServiceAccount, name: replank, namespace: kube-system }]
`;
