/** A request's change to the kubelet-config ConfigMap. */

import { isDeepStrictEqual } from 'node:util';
import { isMap as isYamlMap, parseDocument } from 'yaml';
import type { ConfigurationChange } from '../api/configuration-change.ts';
import type { Intent } from '../api/intent.ts';
import { isMap } from './merging.ts';
import type { ApiObject, ObjectChange } from './objects.ts';

type KubeletChange = NonNullable<ConfigurationChange['kubelet']>;

export const KUBELET_CONFIG = 'kube-system:configmap:kubelet-config';

/** Each setting that the change names, by its path. A list counts as one value. */
const leavesOf = (change: object, path: string[] = []): [path: string[], value: unknown][] =>
  Object.entries(change).flatMap(([key, value]) =>
    isMap(value) ? leavesOf(value, [...path, key]) : [[[...path, key], value]],
  );

/** The requested values by the names that `kubeletSettingsOf` gives them. */
export const requestedKubeletSettings = (change: KubeletChange = {}) =>
  leavesOf(change).map(([path, value]) => ({ name: path.join('.'), value }));

/** Whether the change sets or removes this setting, or the map that it is in. */
export const namesSetting = (change: KubeletChange | undefined, { name }: { name: string }) =>
  requestedKubeletSettings(change).some((each) => name === each.name || name.startsWith(`${each.name}.`));

/** Feature gates change the defaults of a pod, and so its hash. The other settings move its cgroup, manifest or runtime. */
export const mayRestartStaticPods = (change: KubeletChange = {}) =>
  Object.keys(change).some((name) => /^(featureGates|cgroup|staticPod|containerRuntime)/.test(name));

/** The ConfigMap's text with the change. Comments are kept, and so is the very text if no value changes. */
export function withKubeletChange(text: string | undefined, change: KubeletChange | undefined) {
  if (!text || !change) return text;
  const document = parseDocument(text, { version: '1.1', uniqueKeys: false });
  const before: unknown = document.toJS();
  for (const [path, value] of leavesOf(change)) {
    const parents = path.slice(1).map((_, index) => path.slice(0, index + 1));
    const missing = parents.filter((parent) => !isYamlMap(document.getIn(parent)));
    if (value === null) {
      if (missing.length === 0) document.deleteIn(path);
      continue;
    }
    // Left to itself, the library would make each missing parent an ordered map, which Kubernetes reads as a list.
    for (const parent of missing) document.setIn(parent, document.createNode({}));
    document.setIn(path, document.createNode(value));
  }
  return isDeepStrictEqual(document.toJS(), before) ? text : String(document);
}

export const changesKubeletConfigMap = (facts: { kubeletConfiguration?: string; intent: Intent }) =>
  withKubeletChange(facts.kubeletConfiguration, facts.intent.configuration?.kubelet) !== facts.kubeletConfiguration;

export const kubeletConfigMapWith = (kubelet: string): ApiObject => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'kubelet-config', namespace: 'kube-system' },
  data: { kubelet },
});

/** The change to the ConfigMap as an API object, in a list of one or none. */
export function kubeletConfigChanges(text: string | undefined, change: KubeletChange | undefined): ObjectChange[] {
  const changed = withKubeletChange(text, change);
  return text && changed && changed !== text
    ? [{ from: kubeletConfigMapWith(text), to: kubeletConfigMapWith(changed) }]
    : [];
}
