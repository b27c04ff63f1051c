/** What each release of kubeadm, Kubernetes and etcd does differently, by its own sources and changelogs. */
import { compareVersions, versionIn } from '../../core/policy/version.ts';

const minorOf = (version: string) => versionIn(version)?.minor ?? 0;

/** The image tags that kubeadm takes by default, by its minor. */
const DEFAULT_TAGS: Record<number, { etcd: string; coredns: string }> = {
  31: { etcd: '3.5.15-0', coredns: 'v1.11.3' },
  32: { etcd: '3.5.16-0', coredns: 'v1.11.3' },
  33: { etcd: '3.5.21-0', coredns: 'v1.12.0' },
  34: { etcd: '3.6.5-0', coredns: 'v1.12.1' },
  35: { etcd: '3.6.6-0', coredns: 'v1.13.1' },
  36: { etcd: '3.6.8-0', coredns: 'v1.14.2' },
  37: { etcd: '3.7.0-0', coredns: 'v1.14.6' },
};

export function defaultTagsOf(kubeadm: string) {
  const tags = DEFAULT_TAGS[minorOf(kubeadm)];
  if (!tags) throw new Error(`The simulator does not know Kubernetes ${kubeadm}.`);
  return tags;
}

/** v1.34 and v1.35 choose by etcd's version. Earlier ones always write the flag of 3.5, and later ones that of 3.6. */
export function corruptionCheckOf(kubeadm: string, etcd: string) {
  const isNew = minorOf(kubeadm) >= 36 || (minorOf(kubeadm) >= 34 && minorOf(etcd) >= 6);
  return isNew ? { 'feature-gates': 'InitialCorruptCheck=true' } : { 'experimental-initial-corrupt-check': 'true' };
}

/** The images that Kubernetes built of etcd 3.6 have no etcdutl, and their etcdctl restores nothing. */
export const missingRestorerOf = (etcd: string) =>
  minorOf(etcd) === 6 && compareVersions(etcd, '3.6.5') < 0 ? 'etcdutl' : '';

export const oldestExternalEtcdOf = (kubeadm: string) =>
  minorOf(kubeadm) >= 36 ? '3.5.24' : minorOf(kubeadm) >= 34 ? '3.5.21' : '3.4.0';

/** Each by the first minor that lacks it. */
const KUBEADM_GATES = {
  EtcdLearnerMode: 33,
  WaitForAllControlPlaneComponents: 35,
  ControlPlaneKubeletLocalMode: 36,
  NodeLocalCRISocket: 37,
  PublicKeysECDSA: 37,
};
const FLAGS = {
  'no-such-flag': 0,
  'cloud-provider': 0,
  'pod-infra-container-image': 35,
  'concurrent-service-syncs': 37,
};
const GATES = {
  PodDisruptionConditions: 34,
  SizeMemoryBackedVolumes: 35,
  HonorPVReclaimPolicy: 36,
  SidecarContainers: 37,
};

const isGone = (removals: Record<string, number>, name: string, version: string) =>
  minorOf(version) >= (removals[name] ?? Number.POSITIVE_INFINITY);

/** Why a kubeadm refuses a ClusterConfiguration, if it does. */
export function refusalOfKubeadm(version: string, apiVersion: string, gates: string[]) {
  if (minorOf(version) >= 37 && apiVersion.endsWith('v1beta3'))
    return `your configuration file uses an old API spec: "${apiVersion}" (kind: "InitConfiguration").`;
  const gate = gates.find((each) => isGone(KUBEADM_GATES, each, version));
  return gate && `featureGates: Invalid value: ${gate} is not a valid feature name.`;
}

/** What a program says of an argument that it rejects. It knows every one that is not named here. */
export function objectionTo(program: string, version: string, argument: string) {
  const [, flag = '', gate = ''] = /^--([^=]+)=([^=]*)/.exec(argument) ?? [];
  if (program === 'etcd') {
    const isUnknown =
      flag === 'feature-gates' ? minorOf(version) < 6 : /^experimental-/.test(flag) && minorOf(version) >= 7;
    return isUnknown || flag === 'no-such-flag' ? `flag provided but not defined: -${flag}` : undefined;
  }
  if (flag === 'feature-gates' && isGone(GATES, gate, version)) return `unrecognized feature gate: ${gate}`;
  return isGone(FLAGS, flag, version) ? `unknown flag: --${flag}` : undefined;
}

/** Up to v1.34, kubeadm gives a kubelet a flag that later ones reject. */
export const kubeadmFlagsOf = (kubelet: string) =>
  `KUBELET_KUBEADM_ARGS="${minorOf(kubelet) < 35 ? '--pod-infra-container-image=pause' : ''}"\n`;

export const startsOnCgroupV1 = (kubelet: string, configuration: string) =>
  minorOf(kubelet) < 35 || configuration.includes('failCgroupV1: false');

/** From v1.36 on, the API server reaches kubelets by a binding of its own. */
export const bindsKubeletClient = (kubeadm: string) => minorOf(kubeadm) >= 36;
