/** Reads what matters to an upgrade from a static pod that kubeadm does not manage. */

import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { KUBERNETES_YAML } from './manifest.ts';
import { isMap } from './merging.ts';

const StaticPod = z.object({
  kind: z.literal('Pod'),
  metadata: z.object({ name: z.string(), namespace: z.string().default('default') }),
  spec: z.looseObject({}),
});

/** The fields of a pod's spec, at any depth, that refer to another API object. */
const REFERENCES = [
  'serviceAccountName',
  'serviceAccount',
  'imagePullSecrets',
  'resourceClaims',
  'secret',
  'secretRef',
  'secretKeyRef',
  'configMap',
  'configMapRef',
  'configMapKeyRef',
  'persistentVolumeClaim',
  'ephemeral',
  'csi',
  'serviceAccountToken',
  'clusterTrustBundle',
  'podCertificate',
  'azureFile',
  'glusterfs',
];

const isSet = (value: unknown) => Boolean(value) && !(Array.isArray(value) && value.length === 0);

function referencesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(referencesIn);
  return Object.entries(isMap(value) ? value : {}).flatMap(([field, inner]) =>
    REFERENCES.includes(field) && isSet(inner) ? field : referencesIn(inner),
  );
}

/** Like the kubelet, this reads only a file's first document, and ignores a file that is not a pod. */
export function readStaticPod(text: string) {
  const [first] = parseAllDocuments(text, { ...KUBERNETES_YAML, uniqueKeys: false });
  const pod = first?.errors.length === 0 ? StaticPod.safeParse(first.toJS()).data : undefined;
  return pod && { ...pod.metadata, references: referencesIn(pod.spec) };
}
