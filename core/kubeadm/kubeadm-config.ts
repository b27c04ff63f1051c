import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import type { ClusterSettings } from '../api/cluster-settings.ts';
import { problemsIn } from '../api/validation-errors.ts';
import { base64 } from '../base64.ts';
import { compareVersions } from '../policy/version.ts';
import { StepFailed } from '../run/errors.ts';
import { KUBERNETES_YAML, normalize } from './manifest.ts';

const Section = z.looseObject({});
const Names = z.array(z.string()).nullish();

const ClusterConfiguration = z.looseObject({
  apiVersion: z.string(),
  kubernetesVersion: z.string(),
  certificatesDir: z.string().default('/etc/kubernetes/pki'),
  etcd: z
    .looseObject({
      local: z.looseObject({ imageTag: z.string().optional(), serverCertSANs: Names, peerCertSANs: Names }).optional(),
      external: z.looseObject({ httpEndpoints: Names }).optional(),
    })
    .default({}),
  controlPlaneEndpoint: z.string().optional(),
  certificateValidityPeriod: z.string().optional(),
  networking: z.looseObject({ serviceSubnet: z.string().optional() }).optional(),
  apiServer: z.looseObject({ certSANs: z.array(z.string()).optional() }).optional(),
  controllerManager: Section.optional(),
  scheduler: Section.optional(),
  dns: Section.optional(),
  proxy: Section.optional(),
});
export type ClusterConfiguration = z.infer<typeof ClusterConfiguration>;

const YAML = { version: '1.1' } as const;

export function readConfiguration(text: string | undefined) {
  if (!text) throw new StepFailed('The cluster has no kubeadm-config ConfigMap, so kubeadm did not build it.');
  const parsed = ClusterConfiguration.safeParse(parse(text, KUBERNETES_YAML));
  if (!parsed.success) throw new StepFailed(`The ConfigMap kubeadm-config is malformed: ${problemsIn(parsed.error)}.`);
  return parsed.data;
}

/** The same configuration at another version, with every other field kept. */
export const retarget = (configuration: ClusterConfiguration, to: string, etcdImageTag: string | undefined) =>
  withEtcdTag({ ...configuration, kubernetesVersion: to }, etcdImageTag ?? configuration.etcd.local?.imageTag);

/** Sets a local etcd's image tag. With no tag, kubeadm uses its default. */
export const withEtcdTag = (configuration: ClusterConfiguration, imageTag: string | undefined): ClusterConfiguration =>
  configuration.etcd.external
    ? configuration
    : { ...configuration, etcd: { local: { ...configuration.etcd.local, imageTag } } };

/** Removes flags and variables, which may hold passwords and affect neither the images nor the CAs. */
export function withoutFlags(configuration: ClusterConfiguration): ClusterConfiguration {
  const { apiServer: _, controllerManager: __, scheduler: ___, ...rest } = configuration;
  const { local } = rest.etcd;
  return local ? { ...rest, etcd: { local: { ...local, extraArgs: undefined, extraEnvs: undefined } } } : rest;
}

/** An empty section is the same as a missing section. */
export const isSameConfiguration = (a: ClusterConfiguration, b: ClusterConfiguration) =>
  isDeepStrictEqual(normalize(a), normalize(b));

/** Keeps kubeadm from pulling the images of add-ons that will not be upgraded. v1beta3 has no field for this. */
export function withoutAddons(configuration: ClusterConfiguration, unused: { dns: boolean; proxy: boolean }) {
  if (isV1beta3(configuration)) return configuration;
  return { ...configuration, dns: { ...configuration.dns, disabled: unused.dns }, proxy: { disabled: unused.proxy } };
}

/** The node's identity, which kubeadm would otherwise guess from the hostname and the default route. */
export interface KubeadmNodeIdentity {
  name: string;
  advertiseAddress: string;
  bindPort: number;
  criSocket?: string;
}

/** A kubeadm configuration file for one node, in base64. The scripts put a copy of the node's patches beside it. */
export function configFileFor(
  { name, criSocket, ...localAPIEndpoint }: KubeadmNodeIdentity,
  configuration: ClusterConfiguration,
  kubeletConfiguration?: string,
) {
  const init = {
    apiVersion: configuration.apiVersion,
    kind: 'InitConfiguration',
    nodeRegistration: { name, criSocket },
    localAPIEndpoint,
    patches: { directory: 'patches' },
  };
  const documents = [init, configuration].map((document) => stringify(document, YAML));
  return base64((kubeletConfiguration ? [...documents, kubeletConfiguration] : documents).join('---\n'));
}

/** The smallest configuration from which a node's kubeadm, up to three minors old, generates the kubelet's. */
export const minimalConfiguration = (kubernetesVersion: string) =>
  ClusterConfiguration.parse({
    apiVersion: `kubeadm.k8s.io/${compareVersions(kubernetesVersion, 'v1.31.0') < 0 ? 'v1beta3' : 'v1beta4'}`,
    kind: 'ClusterConfiguration',
    kubernetesVersion,
    // A worker has the CA's certificate and not its key, which kubeadm would take for an incomplete external CA.
    certificatesDir: '/var/lib/replank/no-certificates',
  });

export const etcdHttpUrlsOf = ({ etcd }: ClusterConfiguration) => etcd.external?.httpEndpoints ?? [];

/** An endpoint without its port, and without the brackets of an IPv6 address. */
export const hostOf = (endpoint: string) => endpoint.replace(/^\[(.*)\](:\d+)?$|^([^:]*):\d+$/, '$1$3');

export const patchesDirectoryOf = ({ patchesDirectory = '/etc/kubernetes/patches' }: ClusterSettings) =>
  patchesDirectory;

/** v1beta3 has flags as a map, and no variables. */
export const isV1beta3 = ({ apiVersion }: ClusterConfiguration) => apiVersion.endsWith('v1beta3');
