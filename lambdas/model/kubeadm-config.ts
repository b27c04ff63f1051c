import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { StepFailed } from './errors.ts';
import { problemsIn } from './problems.ts';

const Section = z.looseObject({});
const ClusterConfiguration = z.looseObject({
  apiVersion: z.string(),
  kubernetesVersion: z.string(),
  certificatesDir: z.string().default('/etc/kubernetes/pki'),
  etcd: z
    .looseObject({ local: z.looseObject({ imageTag: z.string().optional() }).optional(), external: Section.optional() })
    .default({}),
  dns: Section.optional(),
  proxy: Section.optional(),
});
export type ClusterConfiguration = z.infer<typeof ClusterConfiguration>;

const YAML = { version: '1.1' } as const;

export function readConfiguration(text: string | undefined) {
  if (!text) throw new StepFailed('The cluster has no kubeadm-config ConfigMap, so kubeadm did not build it.');
  const parsed = ClusterConfiguration.safeParse(parse(text, YAML));
  if (!parsed.success) throw new StepFailed(`The ConfigMap kubeadm-config is malformed: ${problemsIn(parsed.error)}.`);
  return parsed.data;
}

/** The same configuration at another version, with every other field kept. */
export const retarget = (configuration: ClusterConfiguration, to: string, etcdImageTag: string | undefined) => ({
  ...configuration,
  kubernetesVersion: to,
  etcd: { local: { ...configuration.etcd.local, imageTag: etcdImageTag ?? configuration.etcd.local?.imageTag } },
});

/** Keeps kubeadm from pulling the images of add-ons that will not be upgraded. v1beta3 cannot say so. */
export function withoutAddons(configuration: ClusterConfiguration, unused: { dns: boolean; proxy: boolean }) {
  if (configuration.apiVersion.endsWith('v1beta3')) return configuration;
  return { ...configuration, dns: { ...configuration.dns, disabled: unused.dns }, proxy: { disabled: unused.proxy } };
}

/** What kubeadm would otherwise guess from the hostname and the default route. */
export interface NodeFacts {
  name: string;
  advertiseAddress: string;
  bindPort: number;
  criSocket?: string;
}

/** A kubeadm configuration file for one node, in base64. */
export function configFileFor(
  { name, criSocket, ...localAPIEndpoint }: NodeFacts,
  configuration: ClusterConfiguration,
) {
  const init = {
    apiVersion: configuration.apiVersion,
    kind: 'InitConfiguration',
    nodeRegistration: { name, criSocket },
    localAPIEndpoint,
  };
  return Buffer.from([init, configuration].map((document) => stringify(document, YAML)).join('---\n')).toString(
    'base64',
  );
}
