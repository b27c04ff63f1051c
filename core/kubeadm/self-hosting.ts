/** A self-hosted control plane runs as DaemonSets. Their pods and temporary static pods are derived here. */

import * as z from 'zod';
import type { Component } from './components.ts';
import { digestOfValue, HOST_IP, type Manifest, normalize, PROBES, readManifest } from './manifest.ts';

type Pod = Manifest['pod'];

export const daemonSetOf = (component: Component) => `self-hosted-${component}`;

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

/** kubeadm reads a node's endpoint from this annotation. It differs by node, so every comparison ignores it. */
const ENDPOINT = 'kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint';

const Probe = z.looseObject({ httpGet: z.looseObject({ host: z.string().optional() }) });
const Tolerations = z.array(z.looseObject({ key: z.string().optional() })).default([]);

const withoutEndpoint = ({ metadata }: Pod) => ({ ...metadata?.annotations, [ENDPOINT]: undefined });

/** The API server fills in defaults and reorders keys, so the digest is of the normalized pod. */
function asManifest(pod: object, address: string): Manifest {
  const manifest = readManifest(JSON.stringify(pod), address);
  return { ...manifest, digest: digestOfValue(normalize(manifest.pod)) };
}

/** A DaemonSet's pod template, as it runs on the node with this address. */
export function readTemplate(template: string, address: string) {
  const { pod } = readManifest(template);
  const metadata = { labels: pod.metadata?.labels, annotations: withoutEndpoint(pod) };
  return asManifest({ metadata, spec: pod.spec }, address);
}

/** A change mutates the rendered pod. */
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

/** One template serves every node, so the address comes from the pod. A probe with no host uses the node's address. */
const useHostIp: Change = ({ spec }, _, address) => {
  const [container] = spec.containers;
  const index = container.command.indexOf(`--advertise-address=${address}`);
  if (index < 0) return;
  container.command[index] = `--advertise-address=$(${HOST_IP})`;
  container.env.push({ name: HOST_IP, valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'status.hostIP' } } });
  for (const key of PROBES) {
    const probe = Probe.safeParse(container[key]).data;
    if (probe?.httpGet.host === address) container[key] = { ...probe, httpGet: { ...probe.httpGet, host: undefined } };
  }
};

export const volumesFromObjects = ({ spec }: Pod) =>
  spec.volumes.filter((each) => each.secret ?? each.projected ?? each.configMap);

/** A Secret is mounted as a folder, so a kubeconfig from a Secret is not at kubeadm's path. */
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

const CHANGES = [runOnControlPlane, tolerateControlPlane, resolveThroughCluster, useHostIp, mountSecrets];

/** Converts the static pod that kubeadm renders into the pod for the component's DaemonSet. */
export function asSelfHosted(rendered: Manifest, live: Manifest, address: string) {
  const pod = structuredClone(rendered.pod);
  for (const change of CHANGES) change(pod, live, address);
  // The DaemonSet's selector matches the live labels, so they must stay.
  const labels = { ...pod.metadata?.labels, ...live.pod.metadata?.labels };
  const annotations = { ...live.pod.metadata?.annotations, ...withoutEndpoint(pod) };
  return asManifest({ metadata: { labels, annotations }, spec: pod.spec }, address);
}

/** A pod template in JSON. `endpoint` is the API endpoint of the node on which kubeadm will run. */
export const asTemplate = ({ pod: { metadata, spec } }: Manifest, endpoint?: string) =>
  JSON.stringify({ metadata: { ...metadata, annotations: { ...metadata?.annotations, [ENDPOINT]: endpoint } }, spec });

export const specPatch = (fields: object) =>
  JSON.stringify(Object.entries(fields).map(([key, value]) => ({ op: 'add', path: `/spec/${key}`, value })));

/** A JSON patch that rolls a DaemonSet to this template, one pod at a time, once the previous pod has stayed Ready. */
export const rollingUpdatePatch = (template: string) =>
  specPatch({
    template: JSON.parse(template),
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
    minReadySeconds: 5,
  });

/**
 * A temporary static pod that runs the same container as a template. It has none of the template's labels, or the
 * DaemonSet would adopt it. It declares no ports or resources, or the DaemonSet's pod could not be scheduled beside it.
 * `folder` holds copies of the template's Secrets.
 */
export function temporaryStaticPodFor(template: string, component: Component, address: string, folder: string) {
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
