/** The simulated cluster as Kubernetes objects, with only the fields that replank reads. */
import type { Addon } from '../../core/kubeadm/components.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import type { Machine } from './machine.ts';
import type { World } from './world.ts';

const readiness = (ready: boolean) => [{ type: 'Ready', status: ready ? 'True' : 'False' }];

export const nodeObject = (
  { name, id, address, kubelet, isReady, node, detachesAt, runtime }: Machine,
  now: number,
  attached: string[] = [],
) => ({
  metadata: {
    name,
    uid: node?.uid,
    resourceVersion: String(node?.resourceVersion),
    creationTimestamp: node?.createdAt,
    annotations: node?.annotations,
    labels: node?.labels,
  },
  spec: { providerID: `aws:///us-east-1a/${id}`, unschedulable: node?.unschedulable, taints: node?.taints },
  status: {
    addresses: [{ type: 'InternalIP', address }],
    nodeInfo: { kubeletVersion: kubelet, containerRuntimeVersion: `${runtime}://2.2.0` },
    conditions: readiness(isReady),
    volumesAttached: [...attached, ...(detachesAt > now ? ['vol-0123'] : [])].map((name) => ({ name, devicePath: '' })),
  },
});

export const mirrorPods = ({ name, mirrors }: Machine) =>
  [...mirrors].map(([component, { hash, image, ready }]) => ({
    metadata: {
      name: `${component}-${name}`,
      namespace: 'kube-system',
      annotations: { 'kubernetes.io/config.hash': hash, 'kubernetes.io/config.mirror': hash },
    },
    spec: { nodeName: name, containers: [{ name: component, image }] },
    status: { conditions: readiness(ready) },
  }));

const ownedBy = (kind: string, name: string) => [{ kind, name, controller: true }];

const WEB = { app: 'web' };

export const budgetObject = ({ workload: { pods, minAvailable, available } }: World) => ({
  metadata: { name: 'web', namespace: 'default' },
  spec: { minAvailable, selector: { matchLabels: WEB } },
  status: {
    expectedPods: pods.filter(({ goneAt }) => !goneAt).length,
    desiredHealthy: minAvailable,
    currentHealthy: available,
  },
});

/** A pod of about 6 KB, which is typical with some variables and managed fields. It has an emptyDir volume. */
export function fillerPod(machine: Machine, serial: number) {
  const owner = `service-${serial % 3000}`;
  const env = Array.from({ length: 30 }, (_, index) => ({
    name: `SETTING_${index}`,
    value: `${serial}`.padEnd(60, 'x'),
  }));
  const fieldsV1 = Object.fromEntries(
    env.map(({ name }) => [`k:{"name":"${name}"}`, { '.': {}, 'f:name': {}, 'f:value': {} }]),
  );
  return {
    metadata: {
      name: `${owner}-${serial}`,
      namespace: `team-${serial % 100}`,
      uid: crypto.randomUUID(),
      labels: { app: owner, 'pod-template-hash': digestOf(owner).slice(0, 10), tier: 'backend' },
      ownerReferences: ownedBy('ReplicaSet', owner),
      managedFields: [{ manager: 'kube-controller-manager', fieldsV1 }],
    },
    spec: {
      nodeName: machine.name,
      containers: [{ name: 'main', image: `${owner}:1`, env }],
      volumes: [{ name: 'scratch', emptyDir: {} }],
    },
    status: { phase: 'Running', conditions: readiness(true) },
  };
}

/** The condition that the API server adds to a pod when it accepts an eviction. The time is in whole seconds. */
function disruption(evictedAt?: number) {
  if (!evictedAt) return [];
  const lastTransitionTime = new Date(evictedAt - (evictedAt % 1000));
  return [{ type: 'DisruptionTarget', status: 'True', reason: 'EvictionByEvictionAPI', lastTransitionTime }];
}

export const podsOn = ({ workload, clock, proxies }: World, machine: Machine) => [
  ...mirrorPods(machine),
  proxies.podOn(machine),
  ...workload.on(machine).map(({ name, goneAt, evictedAt }) => ({
    metadata: {
      name,
      namespace: 'default',
      uid: name,
      labels: WEB,
      ownerReferences: ownedBy('ReplicaSet', 'web'),
      deletionTimestamp: goneAt && new Date(goneAt),
    },
    spec: { nodeName: machine.name },
    status: { conditions: disruption(evictedAt) },
  })),
  ...workload.others.on(machine, clock.now()).map(({ object: { metadata, spec }, endsAt, goneAt, evictedAt }) => ({
    metadata: { ...metadata, namespace: 'default', uid: metadata?.name, deletionTimestamp: goneAt && new Date(goneAt) },
    spec: { ...spec, nodeName: machine.name },
    status: { phase: endsAt && endsAt <= clock.now() ? 'Succeeded' : 'Running', conditions: disruption(evictedAt) },
  })),
];

export function addonObject({ objects, rolledOutAt, clock, proxies }: World, name: Addon) {
  const isProxy = name === 'kube-proxy';
  const { wanted, updated, available } = isProxy
    ? proxies.counts
    : { wanted: 2, updated: clock.now() >= rolledOutAt[name] ? 2 : 0, available: 2 };
  const annotations = isProxy ? { 'deprecated.daemonset.template.generation': String(proxies.generation) } : {};
  return {
    metadata: { name, generation: 1, annotations },
    spec: {
      replicas: wanted,
      selector: { matchLabels: { 'k8s-app': name === 'coredns' ? 'kube-dns' : name } },
      template: { spec: { containers: [{ name, image: objects[name] }] } },
    },
    status: {
      observedGeneration: 1,
      desiredNumberScheduled: wanted,
      updatedNumberScheduled: updated,
      numberAvailable: available,
      replicas: wanted,
      updatedReplicas: updated,
      availableReplicas: available,
    },
  };
}
