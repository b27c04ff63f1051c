import { parseAllDocuments, stringify } from 'yaml';
import * as z from 'zod';
import { byComponent, type Component } from '../../core/kubeadm/components.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { extraArgsOf } from '../../core/kubeadm/reconfiguring.ts';
import { corruptionCheckOf, defaultTagsOf } from './releases.ts';
import { FROM, REGISTRY, type Shape } from './shape.ts';

export const EXTERNAL_ETCD = [
  'https://etcd-1.example:2379',
  'https://etcd-2.example:2379',
  'https://etcd-3.example:2379',
];

const PKI = '/etc/kubernetes/pki';

export const clusterConfiguration = ({ from = FROM, etcd = '3.5.16-0', unpinned, externalEtcd }: Shape) =>
  stringify({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    kubernetesVersion: from,
    controlPlaneEndpoint: 'api.example:6443',
    imageRepository: REGISTRY,
    etcd: externalEtcd
      ? { external: { endpoints: EXTERNAL_ETCD } }
      : { local: { dataDir: '/var/lib/etcd', imageTag: unpinned ? undefined : etcd } },
  });

const ConfigFile = z.tuple([
  z.object({
    nodeRegistration: z.object({ name: z.string() }),
    localAPIEndpoint: z.object({ advertiseAddress: z.string() }),
  }),
  z.looseObject({}),
]);

export interface Config {
  name: string;
  address: string;
  version: string;
  /** etcd's image tag. Absent if etcd is external. */
  etcd?: string;
  /** Flags that override kubeadm's defaults. A null value leaves the flag out. */
  flags?: Partial<Record<Component, Record<string, string | null>>>;
  /** The ClusterConfiguration. */
  text?: string;
}

export function configOf(name: string, address: string, text: string): Config {
  const cluster = readConfiguration(text);
  const { kubernetesVersion: version, etcd } = cluster;
  return {
    name,
    address,
    text,
    version,
    etcd: etcd.external ? undefined : (etcd.local?.imageTag ?? defaultTagsOf(version).etcd),
    flags: byComponent((component) => Object.fromEntries(extraArgsOf(cluster, component))),
  };
}

export function readConfigFile(base64: string) {
  const [init, cluster] = ConfigFile.parse(
    parseAllDocuments(Buffer.from(base64, 'base64').toString()).map((each) => each.toJS()),
  );
  return configOf(init.nodeRegistration.name, init.localAPIEndpoint.advertiseAddress, stringify(cluster));
}

export const KUBELET_CONFIGURATION = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n';

export const addonImages = (version: string) => ({
  'kube-proxy': `${REGISTRY}/kube-proxy:${version}`,
  coredns: `${REGISTRY}/coredns:${defaultTagsOf(version).coredns}`,
});

/** A manifest, with what a simulated kubelet needs to know of it. */
export interface StaticPod {
  text: string;
  image: string;
}

/** The flags that make an etcd member and its API server use plain HTTP or TLS. */
export function etcdFlags({ name, address }: Config, scheme: 'http' | 'https') {
  const file = (path: string) => (scheme === 'https' ? `${PKI}/${path}` : null);
  const [clients, peers] = [`${scheme}://${address}:2379`, `${scheme}://${address}:2380`];
  return {
    etcd: {
      'listen-client-urls': `${scheme}://127.0.0.1:2379,${clients}`,
      'advertise-client-urls': clients,
      'listen-peer-urls': peers,
      'initial-advertise-peer-urls': peers,
      'initial-cluster': `${name}=${peers}`,
      'cert-file': file('etcd/server.crt'),
      'peer-cert-file': file('etcd/peer.crt'),
    },
    'kube-apiserver': {
      'etcd-servers': `${scheme}://127.0.0.1:2379`,
      'etcd-certfile': file('apiserver-etcd-client.crt'),
    },
  };
}

export const renderManifests = (config: Config) =>
  byComponent((component): StaticPod => {
    const { name, address, version, etcd } = config;
    const image = `${REGISTRY}/${component}:${component === 'etcd' ? etcd : version}`;
    const tls = etcdFlags(config, 'https');
    const own = {
      etcd: { name, 'data-dir': '/var/lib/etcd', ...tls.etcd, ...corruptionCheckOf(version, etcd ?? '') },
      'kube-apiserver': {
        'advertise-address': address,
        ...tls['kube-apiserver'],
        ...(!etcd && { 'etcd-servers': EXTERNAL_ETCD.join(',') }),
      },
      'kube-controller-manager': {},
      'kube-scheduler': {},
    }[component];
    const flags = Object.entries({ ...own, ...config.flags?.[component] }).flatMap(([flag, value]) =>
      value === null ? [] : `--${flag}=${value}`,
    );
    const containers = [
      { name: component, image, command: [component, ...flags], volumeMounts: [{ name: 'certs', mountPath: PKI }] },
    ];
    const volumes = [{ name: 'certs', hostPath: { path: PKI, type: 'DirectoryOrCreate' } }];
    return {
      image,
      text: stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: component }, spec: { containers, volumes } }),
    };
  });
