/** kubeadm's ConfigMap, RBAC and add-ons, as the simulated kubeadm generates them and the API server stores them. */

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Addon, ObjectGroup } from '../../core/kubeadm/components.ts';
import { KUBELET_CONFIG, kubeletConfigMapWith } from '../../core/kubeadm/kubelet-change.ts';
import { isMap } from '../../core/kubeadm/merging.ts';
import { ApiObject, idOf, KUBEADM_CONFIG } from '../../core/kubeadm/objects.ts';
import { compareVersions } from '../../core/policy/version.ts';
import { messageOf } from '../../core/run/errors.ts';
import { addonImages, KUBELET_CONFIGURATION } from './kubeadm.ts';
import { bindsKubeletClient } from './releases.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';
const WORKLOADS = { 'kube-proxy': 'kube-system:daemonset:kube-proxy', coredns: 'kube-system:deployment:coredns' };

const binding = (kind: string, name: string, subject: string, namespace?: string): ApiObject => ({
  apiVersion: RBAC,
  kind,
  metadata: namespace ? { name, namespace } : { name },
  subjects: [{ kind: 'Group', name: subject }],
});

const workload = (kind: string, name: string, container: object): ApiObject => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name, namespace: 'kube-system' },
  spec: { template: { spec: { containers: [{ name, ...container }] } } },
});

/** Like the real kubeadm, v1.34 and later add a named port for CoreDNS's probes. */
export function generatedBy(version: string, ClusterConfiguration: string): Record<ObjectGroup, ApiObject[]> {
  const images = addonImages(version);
  const probePorts = compareVersions(version, 'v1.34.0') >= 0 ? [{ containerPort: 8080, name: 'liveness-probe' }] : [];
  return {
    configuration: [
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'kubeadm-config', namespace: 'kube-system' },
        data: { ClusterConfiguration },
      },
      binding('RoleBinding', 'kubeadm:kubelet-config', 'system:nodes', 'kube-system'),
      binding('RoleBinding', 'kubeadm:bootstrap-signer-clusterinfo', 'system:unauthenticated', 'kube-public'),
      binding('ClusterRoleBinding', 'kubeadm:node-autoapprove-bootstrap', 'system:bootstrappers'),
      ...(bindsKubeletClient(version)
        ? [binding('ClusterRoleBinding', 'kubeadm:apiserver-kubelet-client', 'kube-apiserver-kubelet-client')]
        : []),
    ],
    'kube-proxy': [workload('DaemonSet', 'kube-proxy', { image: images['kube-proxy'] })],
    coredns: [
      workload('Deployment', 'coredns', {
        image: images.coredns,
        ports: [{ containerPort: 53, name: 'dns' }, ...probePorts],
        resources: { limits: { memory: '170Mi' } },
      }),
    ],
  };
}

const Patch = z.array(
  z.object({ op: z.enum(['test', 'add', 'replace', 'remove']), path: z.string(), value: z.unknown().optional() }),
);

/** Applies a JSON Patch whose paths lead only through maps, not through arrays. */
function patched(object: ApiObject, json: string) {
  const copy = structuredClone(object);
  for (const { op, path, value } of Patch.parse(JSON.parse(json))) {
    const keys = path
      .split('/')
      .slice(1)
      .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = keys.pop() ?? '';
    const parent = keys.reduce<unknown>((map, key) => (isMap(map) ? map[key] : undefined), copy);
    if (!isMap(parent) || (op === 'test' && !isDeepStrictEqual(parent[last], value)))
      throw new Error(`testing value ${path} failed`);
    if (op === 'remove') delete parent[last];
    else parent[last] = value;
  }
  return copy;
}

const Image = z.object({
  spec: z.object({ template: z.object({ spec: z.object({ containers: z.array(z.object({ image: z.string() })) }) }) }),
});
const Configuration = z.object({ data: z.object({ ClusterConfiguration: z.string() }) });

export class ApiObjects {
  /** The objects, keyed by namespace:kind:name. */
  stored: Map<string, ApiObject>;
  /** A copy of the objects for each etcd snapshot, keyed by etcd's count of writes at the time. */
  private readonly snapshots = new Map<number, ApiObjects['stored']>();

  constructor(version: string, configuration: string) {
    const objects = [
      ...Object.values(generatedBy(version, configuration)).flat(),
      kubeletConfigMapWith(KUBELET_CONFIGURATION),
    ];
    this.stored = new Map(objects.map((each) => [idOf(each), each]));
  }

  /** The ClusterConfiguration's text and each add-on's image. The text and CoreDNS's image can also be set. */
  get summary() {
    const find = (id: string) => this.stored.get(id);
    const imageOf = (addon: Addon) =>
      Image.safeParse(find(WORKLOADS[addon])).data?.spec.template.spec.containers[0]?.image ?? '';
    return {
      get configuration() {
        return Configuration.parse(find(KUBEADM_CONFIG)).data.ClusterConfiguration;
      },
      set configuration(ClusterConfiguration: string) {
        Object.assign(find(KUBEADM_CONFIG) ?? {}, { data: { ClusterConfiguration } });
      },
      'kube-proxy': imageOf('kube-proxy'),
      get coredns() {
        return imageOf('coredns');
      },
      set coredns(image: string) {
        const edited = JSON.stringify(find(WORKLOADS.coredns)).replace(imageOf('coredns'), image);
        Object.assign(find(WORKLOADS.coredns) ?? {}, JSON.parse(edited));
      },
    };
  }

  /** The text in the kubelet-config ConfigMap. */
  get kubeletConfiguration() {
    return z.object({ kubelet: z.string() }).parse(this.stored.get(KUBELET_CONFIG)?.data).kubelet;
  }

  set kubeletConfiguration(text: string) {
    this.stored.set(KUBELET_CONFIG, kubeletConfigMapWith(text));
  }

  write(line: string) {
    const [, verb, id = '', json = ''] = /^(\S+) (\S+) ?(.*)$/.exec(line) ?? [];
    const live = this.stored.get(id);
    if (verb === 'delete') this.stored.delete(id);
    else if (Boolean(live) !== (verb === 'patch'))
      throw new Error(`${id} ${live ? 'already exists' : 'was not found'}`);
    else this.stored.set(id, live ? patched(live, json) : ApiObject.parse(JSON.parse(json)));
  }

  /** Applies one write for each line of the patch, and stops at the first write that is refused. */
  writeAll(patch: string) {
    try {
      for (const line of Buffer.from(patch, 'base64').toString().trimEnd().split('\n')) this.write(line);
      return { refusal: '' };
    } catch (error) {
      return { refusal: messageOf(error) };
    }
  }

  saveSnapshot(writes: number) {
    this.snapshots.set(writes, structuredClone(this.stored));
  }

  restoreSnapshot(writes: number) {
    this.stored = structuredClone(this.snapshots.get(writes) ?? this.stored);
  }
}
