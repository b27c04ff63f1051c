import * as z from 'zod';
import { MASK } from '../policy/masking.ts';
import { ImageRepository } from './cluster-settings.ts';
import { matching } from './patterns.ts';

const FlagName = matching(/^[a-z0-9][a-z0-9._-]{0,99}$/i, "a flag's name without its dashes, such as audit-log-maxage");
/** The stored form of a flag value that may be a password. */
export const ENCRYPTED_VALUE = /^\{\{replank:encrypted:([\w-]+)\}\}$/;
/** A reference to a secret, in the syntax of CloudFormation's dynamic references. */
export const SECRET_REFERENCE = /\{\{resolve:secretsmanager:([\w/+=.@-]+)\}\}/g;
export const flagSecretsPrefixOf = (cluster: string) => `replank/${cluster}/flags/`;

const FlagValue = matching(
  /^([^\p{Cc}]{0,2000}|\{\{replank:encrypted:[\w-]{1,9000}\}\})$/u,
  'one line of up to 2,000 characters, or null to remove the flag',
).refine(
  (value) => !value.includes(MASK),
  `has ${MASK} in place of a password. Give the value, or {{resolve:secretsmanager:replank/CLUSTER/flags/NAME}}`,
);
const Path = matching(/^(\/[\w.@+-]+)+\/?$/, 'an absolute path');

const ExtraArgs = z
  .record(FlagName, z.union([FlagValue, z.array(FlagValue).min(1), z.null()], 'must be text, a list of texts, or null'))
  .describe(
    'Flags by name. A list repeats the flag, and null removes it. Flags that are not named stay as they are. For a password, write {{resolve:secretsmanager:replank/CLUSTER/flags/NAME}}',
  );

export const PathType = z.enum(['Directory', 'DirectoryOrCreate', 'File', 'FileOrCreate', 'Socket']);

const Volume = z.strictObject({
  hostPath: Path.describe('The folder or file on the node'),
  mountPath: Path.describe("The path in the component's container"),
  readOnly: z.boolean().describe('Whether the volume is mounted read-only').optional(),
  pathType: PathType.describe('The type that hostPath must have, and whether a missing path is created').optional(),
});
export type Volume = z.infer<typeof Volume>;

const ComponentChange = z.strictObject({
  extraArgs: ExtraArgs.optional(),
  extraVolumes: z
    .record(
      matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'a name of lower-case letters, digits and dashes'),
      Volume.nullable(),
    )
    .describe('hostPath volumes by name. null removes a volume. Volumes that are not named stay as they are')
    .optional(),
});

const San = z.union(
  [z.ipv4(), z.ipv6(), z.string().regex(/^(\*\.)?[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/)],
  'must be an address, or a DNS name in lower case',
);

const Scalar = z.union([z.boolean(), z.number(), z.string().max(2000), z.null()]);
const orNested = (inner: z.ZodType) => z.union([Scalar, z.array(inner), z.record(z.string(), inner)]);

const KubeletSettings = z
  .record(
    matching(/^(?!kind$|apiVersion$)[a-z][A-Za-z0-9]{0,99}$/, 'a field of KubeletConfiguration, such as maxPods'),
    orNested(orNested(orNested(Scalar))),
  )
  .refine((settings) => Object.keys(settings).length > 0, 'name at least one setting, such as maxPods');

/** What a request may change in kubeadm's ClusterConfiguration and KubeletConfiguration, under kubeadm's own names. */
export const ConfigurationChange = z.strictObject({
  imageRepository: ImageRepository.describe("One of the cluster's imageRepositories").optional(),
  etcd: z
    .strictObject({
      imageRepository: ImageRepository.describe("One of the cluster's imageRepositories").optional(),
      extraArgs: ExtraArgs.optional(),
    })
    .describe('Changes to the local etcd')
    .optional(),
  apiServer: ComponentChange.extend({
    certSANs: z
      .array(San)
      .max(100)
      .describe("The whole list of extra names in the API server's certificate")
      .optional(),
  })
    .describe('Changes to kube-apiserver')
    .optional(),
  controllerManager: ComponentChange.describe('Changes to kube-controller-manager').optional(),
  scheduler: ComponentChange.describe('Changes to kube-scheduler').optional(),
  kubelet: KubeletSettings.describe(
    'Changes to the kubelet-config ConfigMap. Maps are merged, a list replaces the old list, and null removes a setting',
  ).optional(),
});
export type ConfigurationChange = z.infer<typeof ConfigurationChange>;
