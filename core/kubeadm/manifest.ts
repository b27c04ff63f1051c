import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'yaml';
import * as z from 'zod';
import { flagsIn } from './flags.ts';

const Named = z.looseObject({ name: z.string() });
const Container = z.looseObject({
  image: z.string(),
  command: z.array(z.string()).default([]),
  args: z.array(z.string()).default([]),
  env: z.array(Named).default([]),
  volumeMounts: z.array(Named.extend({ mountPath: z.string() })).default([]),
});
const Texts = z.record(z.string(), z.string());

const Pod = z.looseObject({
  metadata: z.looseObject({ labels: Texts.nullish(), annotations: Texts.nullish() }).optional(),
  spec: z.looseObject({
    containers: z.tuple([Container], Container),
    volumes: z.array(Named.extend({ hostPath: z.looseObject({ path: z.string() }).optional() })).default([]),
  }),
});

/** Kubernetes reads YAML by the rules of 1.1. A pretty error would quote lines that may hold a password. */
export const KUBERNETES_YAML = { version: '1.1', prettyErrors: false } as const;

export const PROBES = ['livenessProbe', 'readinessProbe', 'startupProbe'];

export const digestOf = (text: string) => createHash('sha256').update(text).digest('hex');

/** In the pod of a DaemonSet, this variable is the address of its node. */
export const HOST_IP = 'HOST_IP';

/** A pod's manifest, parsed to be read and compared. On a node, a static pod's only ever moves as bytes. */
export function readManifest(text: string, hostIp = '') {
  const pod = Pod.parse(parse(text, KUBERNETES_YAML));
  const [container] = pod.spec.containers;
  const allFlags = flagsIn(
    [...container.command, ...container.args].map((word) => word.replaceAll(`$(${HOST_IP})`, hostIp || '$&')),
  );
  /** Where a path in the container is on the node, if it is. */
  const hostPathOf = (path = '') => {
    const mount = container.volumeMounts
      .filter(({ mountPath }) => posix.join(path, '/').startsWith(posix.join(mountPath, '/')))
      .sort((a, b) => b.mountPath.length - a.mountPath.length)[0];
    const folder = pod.spec.volumes.find(({ name }) => name === mount?.name)?.hostPath?.path;
    return (
      mount && folder && posix.join(folder, String(mount.subPath ?? ''), posix.relative(mount.mountPath, path), '.')
    );
  };
  return {
    pod,
    container,
    allFlags,
    flags: new Map(allFlags),
    hostPathOf,
    image: container.image,
    digest: digestOf(text),
  };
}
export type Manifest = ReturnType<typeof readManifest>;

/** What the kubelet assumes where a manifest is silent, by the field's name. */
export const DEFAULTS: Record<string, unknown> = {
  dnsPolicy: 'ClusterFirst',
  enableServiceLinks: true,
  failureThreshold: 3,
  hostIPC: false,
  hostPID: false,
  imagePullPolicy: 'IfNotPresent',
  initialDelaySeconds: 0,
  periodSeconds: 10,
  protocol: 'TCP',
  readOnly: false,
  restartPolicy: 'Always',
  schedulerName: 'default-scheduler',
  scheme: 'HTTP',
  successThreshold: 1,
  terminationGracePeriodSeconds: 30,
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
  timeoutSeconds: 1,
  type: '',
};

/** They differ between a member that joined and one that kubeadm renders, and etcd reads them only on an empty folder. */
export const isBootstrapFlag = (flag: string) => /^initial-cluster(-state)?(=|$)/.test(flag);

/** Without what is empty, is a default, or is read only at a cluster's founding. */
export function essence(value: unknown): unknown {
  if (value === null || typeof value !== 'object') return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, entry]) => [key, essence(entry)] as const)
    .filter(([key, entry]) => entry !== undefined && entry !== DEFAULTS[key])
    .filter(([, entry]) => !(typeof entry === 'string' && isBootstrapFlag(entry.slice(2))));
  if (entries.length === 0) return undefined;
  return Array.isArray(value) ? entries.map(([, entry]) => entry) : Object.fromEntries(entries);
}

const sorted = (_: string, value: unknown) =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Whatever the order of its keys. */
export const digestOfValue = (value: unknown) => digestOf(JSON.stringify(value ?? null, sorted));

/** Whether two manifests describe one pod, whatever their layout, their order of keys and their spelled-out defaults. */
export const describeSamePod = (a: Manifest, b: Manifest) => isDeepStrictEqual(essence(a.pod), essence(b.pod));
