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

/** In a DaemonSet's pod, this variable holds the node's address. */
export const HOST_IP = 'HOST_IP';

/** Parses a pod's manifest for reading and comparing. On a node, a manifest is only ever moved byte for byte. */
export function readManifest(text: string, hostIp = '') {
  const pod = Pod.parse(parse(text, KUBERNETES_YAML));
  const [container] = pod.spec.containers;
  const allFlags = flagsIn(
    [...container.command, ...container.args].map((word) => word.replaceAll(`$(${HOST_IP})`, hostIp || '$&')),
  );
  /** The path on the node for a path in the container, if a hostPath volume provides it. */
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

/** The kubelet's default for each field that a manifest may omit. */
export const POD_DEFAULTS: Record<string, unknown> = {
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

/** These etcd flags differ between a joined member and a rendered manifest, and matter only to an empty data dir. */
export const isBootstrapFlag = (flag: string) => /^initial-cluster(-state)?(=|$)/.test(flag);

/** A copy without empty values, defaults and etcd's bootstrap flags. */
export function normalize(value: unknown): unknown {
  if (value === null || typeof value !== 'object') return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, entry]) => [key, normalize(entry)] as const)
    .filter(([key, entry]) => entry !== undefined && entry !== POD_DEFAULTS[key])
    .filter(([, entry]) => !(typeof entry === 'string' && isBootstrapFlag(entry.slice(2))));
  if (entries.length === 0) return undefined;
  return Array.isArray(value) ? entries.map(([, entry]) => entry) : Object.fromEntries(entries);
}

const withSortedKeys = (_: string, value: unknown) =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** A digest that does not depend on the order of keys. */
export const digestOfValue = (value: unknown) => digestOf(JSON.stringify(value ?? null, withSortedKeys));

/** Whether two manifests describe the same pod, ignoring layout, key order and explicit defaults. */
export const isSamePod = (a: Manifest, b: Manifest) => isDeepStrictEqual(normalize(a.pod), normalize(b.pod));
