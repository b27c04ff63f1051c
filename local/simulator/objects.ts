/** The simulated cluster as Kubernetes objects, with the fields that a client of them reads. */
import type { Addon } from '../../lambdas/model/components.ts';
import type { Machine } from './machine.ts';
import type { World } from './world.ts';

const readiness = (ready: boolean) => [{ type: 'Ready', status: ready ? 'True' : 'False' }];

export const nodeObject = ({ name, id, address, kubelet, isControlPlane, isReady, node }: Machine) => ({
  metadata: {
    name,
    uid: node?.uid,
    resourceVersion: String(node?.resourceVersion),
    creationTimestamp: node?.createdAt,
    annotations: node?.annotations,
    labels: isControlPlane ? { 'node-role.kubernetes.io/control-plane': '' } : {},
  },
  spec: { providerID: `aws:///us-east-1a/${id}`, unschedulable: node?.unschedulable },
  status: {
    addresses: [{ type: 'InternalIP', address }],
    nodeInfo: { kubeletVersion: kubelet },
    conditions: readiness(isReady),
  },
});

export const mirrorPods = ({ name, mirrors }: Machine) =>
  [...mirrors].map(([component, { hash, image, ready }]) => ({
    metadata: {
      name: `${component}-${name}`,
      namespace: 'kube-system',
      annotations: { 'kubernetes.io/config.hash': hash, 'kubernetes.io/config.mirror': hash },
    },
    spec: { containers: [{ name: component, image }] },
    status: { conditions: readiness(ready) },
  }));

const ownedBy = (kind: string) => [{ kind, controller: true }];

export const podsOn = ({ workload }: World, machine: Machine) => [
  ...mirrorPods(machine),
  { metadata: { name: `kube-proxy-${machine.name}`, namespace: 'kube-system', ownerReferences: ownedBy('DaemonSet') } },
  ...workload.on(machine).map(({ name, goneAt }) => ({
    metadata: {
      name,
      namespace: 'default',
      uid: name,
      ownerReferences: ownedBy('ReplicaSet'),
      deletionTimestamp: goneAt && new Date(goneAt),
    },
  })),
];

export function addonObject({ objects, rolledOutAt, clock, machines }: World, name: Addon) {
  const wanted = name === 'coredns' ? 2 : machines.filter(({ node }) => node).length;
  const updated = clock.now() >= rolledOutAt[name] ? wanted : 0;
  return {
    metadata: { name, generation: 1 },
    spec: { replicas: wanted, template: { spec: { containers: [{ name, image: objects[name] }] } } },
    status: {
      observedGeneration: 1,
      ...{ desiredNumberScheduled: wanted, updatedNumberScheduled: updated, numberAvailable: wanted },
      ...{ replicas: wanted, updatedReplicas: updated, availableReplicas: wanted },
    },
  };
}
