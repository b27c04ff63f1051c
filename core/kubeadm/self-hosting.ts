/** A control plane whose components are DaemonSets: their pods, made from those that kubeadm renders, and their stand-ins. */

import * as z from 'zod';
import type { Component } from './components.ts';
import { digestOfValue, essence, HOST_IP, type Manifest, PROBES, readManifest } from './manifest.ts';

type Pod = Manifest['pod'];

export const daemonSetOf = (component: Component) => `self-hosted-${component}`;

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

/** kubeadm reads a node's endpoint from this. It differs by node, so it is left out of every comparison. */
const ENDPOINT = 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint';

const Probe = z.looseObject({ httpGet: z.looseObject({ host: z.string().optional() }) });
const Tolerations = z.array(z.looseObject({ key: z.string().optional() })).default([]);

const withoutEndpoint = ({ metadata }: Pod) => ({ ...metadata?.annotations, [ENDPOINT]: undefined });

/** The API server fills in defaults and orders keys, so the digest is of what the pod means. */
function asManifest(pod: object, address: string): Manifest {
  const manifest = readManifest(JSON.stringify(pod), address);
  return { ...manifest, digest: digestOfValue(essence(manifest.pod)) };
}

/** A DaemonSet's pod template, as it runs on the node with this address. */
export function readTemplate(template: string, address: string) {
  const { pod } = readManifest(template);
  return asManifest(
    { metadata: { labels: pod.metadata?.labels, annotations: withoutEndpoint(pod) }, spec: pod.spec },
    address,
  );
}

/** Each changes a rendered pod in place. */
type Change = (pod: Pod, live: Manifest, address: string) => void;

const runOnControlPlane: Change = ({ spec }, live) => {
  spec.nodeSelector = { ...(live.pod.spec.nodeSelector ?? {}), [CONTROL_PLANE]: '' };
};

const tolerateControlPlane: Change = ({ spec }, live) => {
  const tolerations = Tolerations.parse(live.pod.spec.tolerations);
  const isTolerated = tolerations.some(({ key }) => !key || key === CONTROL_PLANE);
  spec.tolerations = isTolerated ? tolerations : [...tolerations, { key: CONTROL_PLANE, effect: 'NoSchedule' }];
};

const resolveThroughCluster: Change = ({ spec }) => {
  spec.dnsPolicy = 'ClusterFirstWithHostNet';
};

/** One template serves every node. A probe that names no host goes to the node's address. */
const learnOwnAddress: Change = ({ spec }, _, address) => {
  const [container] = spec.containers;
  const own = container.command.indexOf(`--advertise-address=${address}`);
  if (own < 0) return;
  container.command[own] = `--advertise-address=$(${HOST_IP})`;
  container.env.push({ name: HOST_IP, valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'status.hostIP' } } });
  for (const key of PROBES) {
    const probe = Probe.safeParse(container[key]).data;
    if (probe?.httpGet.host === address) container[key] = { ...probe, httpGet: { ...probe.httpGet, host: undefined } };
  }
};

export const volumesFromObjects = ({ spec }: Pod) =>
  spec.volumes.filter((each) => each.secret ?? each.projected ?? each.configMap);

/** A Secret is mounted as a folder, so a kubeconfig that comes from one is at another path than kubeadm's. */
const mountSecrets: Change = ({ spec }, live) => {
  const [container] = spec.containers;
  for (const volume of volumesFromObjects(live.pod)) {
    const isNamed = ({ name }: { name: string }) => name === volume.name;
    const [mount, rendered] = [live.container, container].map(({ volumeMounts }) => volumeMounts.find(isNamed));
    if (!mount) continue;
    spec.volumes = rendered ? spec.volumes.map((each) => (isNamed(each) ? volume : each)) : [...spec.volumes, volume];
    container.volumeMounts = rendered
      ? container.volumeMounts.map((each) => (isNamed(each) ? mount : each))
      : [...container.volumeMounts, mount];
    const path = volume.name === 'kubeconfig' && live.flags.get('kubeconfig');
    if (path)
      container.command = container.command.map((word) =>
        word.replace(/=(.*)/, (whole, value) => (value === rendered?.mountPath ? `=${path}` : whole)),
      );
  }
};

const CHANGES = [runOnControlPlane, tolerateControlPlane, resolveThroughCluster, learnOwnAddress, mountSecrets];

/** The pod that a component's DaemonSet is to have, from the static pod that kubeadm renders. */
export function asSelfHosted(rendered: Manifest, live: Manifest, address: string) {
  const pod = structuredClone(rendered.pod);
  for (const change of CHANGES) change(pod, live, address);
  // The live labels are those that the DaemonSet selects by.
  const labels = { ...pod.metadata?.labels, ...live.pod.metadata?.labels };
  return asManifest(
    {
      metadata: { labels, annotations: { ...live.pod.metadata?.annotations, ...withoutEndpoint(pod) } },
      spec: pod.spec,
    },
    address,
  );
}

/** `endpoint` is that of the node on which kubeadm will run. */
export const asTemplate = ({ pod: { metadata, spec } }: Manifest, endpoint?: string) =>
  JSON.stringify({ metadata: { ...metadata, annotations: { ...metadata?.annotations, [ENDPOINT]: endpoint } }, spec });

export const specPatch = (fields: object) =>
  JSON.stringify(Object.entries(fields).map(([key, value]) => ({ op: 'add', path: `/spec/${key}`, value })));

/** A JSON patch for the DaemonSet. It waits for a pod to have been ready for a while before it takes the next. */
export const rollingTo = (template: string) =>
  specPatch({
    template: JSON.parse(template),
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
    minReadySeconds: 5,
  });

/**
 * A static pod that runs what a template does. It has none of its labels, or the DaemonSet would adopt it, and claims
 * no port or resources, or the DaemonSet's pod could not be placed beside it. `folder` has copies of its Secrets.
 */
export function standInFor(template: string, component: Component, address: string, folder: string) {
  const { pod, container } = readManifest(template);
  const { image, command, args, volumeMounts, env } = container;
  const copied = volumesFromObjects(pod);
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: component, namespace: 'kube-system', labels: { 'replank/stand-in': 'true' } },
    spec: {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      securityContext: pod.spec.securityContext,
      containers: [
        {
          name: component,
          image,
          command,
          args,
          volumeMounts,
          securityContext: container.securityContext,
          env: env.map((each) => (each.name === HOST_IP ? { name: HOST_IP, value: address } : each)),
        },
      ],
      volumes: pod.spec.volumes.map((each) =>
        copied.includes(each) ? { name: each.name, hostPath: { path: `${folder}/${each.name}` } } : each,
      ),
    },
  });
}
