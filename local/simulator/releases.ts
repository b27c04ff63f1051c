/** How releases of kubeadm, Kubernetes and etcd differ, according to their sources and changelogs. */
import { compareVersions, versionIn } from '../../core/policy/version.ts';

const minorOf = (version: string) => versionIn(version)?.minor ?? 0;

/** kubeadm's default image tags, by its minor version. */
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

/** kubeadm v1.34 and v1.35 pick the flag by etcd's version. Older ones write etcd 3.5's flag, and newer ones 3.6's. */
export function corruptionCheckOf(kubeadm: string, etcd: string) {
  const isNew = minorOf(kubeadm) >= 36 || (minorOf(kubeadm) >= 34 && minorOf(etcd) >= 6);
  return isNew ? { 'feature-gates': 'InitialCorruptCheck=true' } : { 'experimental-initial-corrupt-check': 'true' };
}

/** The etcd 3.6 images before 3.6.5 have no etcdutl, and their etcdctl cannot restore a snapshot. */
export const missingRestorerOf = (etcd: string) =>
  minorOf(etcd) === 6 && compareVersions(etcd, '3.6.5') < 0 ? 'etcdutl' : '';

export const oldestExternalEtcdOf = (kubeadm: string) =>
  minorOf(kubeadm) >= 36 ? '3.5.24' : minorOf(kubeadm) >= 34 ? '3.5.21' : '3.4.0';

/** Removed feature gates and flags, each with the first minor version that lacks it. */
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

/** kubeadm's error for a ClusterConfiguration that it rejects. */
export function kubeadmError(version: string, apiVersion: string, gates: string[]) {
  if (minorOf(version) >= 37 && apiVersion.endsWith('v1beta3'))
    return `your configuration file uses an old API spec: "${apiVersion}" (kind: "InitConfiguration").`;
  const gate = gates.find((each) => isGone(KUBEADM_GATES, each, version));
  return gate && `featureGates: Invalid value: ${gate} is not a valid feature name.`;
}

/** A program's error for an argument that it rejects. Every argument that this file does not name is accepted. */
export function argumentError(program: string, version: string, argument: string) {
  const [, flag = '', gate = ''] = /^--([^=]+)=([^=]*)/.exec(argument) ?? [];
  if (program === 'etcd') {
    const isUnknown =
      flag === 'feature-gates' ? minorOf(version) < 6 : /^experimental-/.test(flag) && minorOf(version) >= 7;
    return isUnknown || flag === 'no-such-flag' ? `flag provided but not defined: -${flag}` : undefined;
  }
  if (flag === 'feature-gates' && isGone(GATES, gate, version)) return `unrecognized feature gate: ${gate}`;
  return isGone(FLAGS, flag, version) ? `unknown flag: --${flag}` : undefined;
}

/** Up to v1.34, kubeadm gives the kubelet a flag that later kubelets reject. */
export const kubeadmFlagsOf = (kubelet: string) =>
  `KUBELET_KUBEADM_ARGS="${minorOf(kubelet) < 35 ? '--pod-infra-container-image=pause' : ''}"\n`;

export const startsOnCgroupV1 = (kubelet: string, configuration: string) =>
  minorOf(kubelet) < 35 || configuration.includes('failCgroupV1: false');

/** From v1.36 on, kubeadm gives the API server its own ClusterRoleBinding for access to kubelets. */
export const bindsKubeletClient = (kubeadm: string) => minorOf(kubeadm) >= 36;
