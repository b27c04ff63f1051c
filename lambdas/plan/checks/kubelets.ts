import { type Finding, finding, namesOf } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import { valuesOf } from '../../../core/kubeadm/flags.ts';
import { kubeletFlags } from '../../../core/kubeadm/kubelet-unit.ts';
import { compareVersions, minorsBetween } from '../../../core/policy/version.ts';
import { isUpgradedInPlace, type RequestFacts } from '../facts/cluster-facts.ts';
import type { HostFacts } from '../facts/host-facts.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

export function* checkPackages({ examined, to }: HostFacts): Iterable<Finding> {
  for (const { name, packageRefusal } of examined)
    if (packageRefusal)
      yield finding(
        'package-unavailable',
        name,
        packageRefusal,
        `See that the node can reach a repository with ${to}. If apt's signing key has expired, download that repository's Release.key again, into the keyring that the source names with signed-by.`,
      );
}

export function* checkBinarySource({ examined, to, settings }: HostFacts): Iterable<Finding> {
  for (const { name, sourceRefusal } of examined)
    if (sourceRefusal)
      yield finding(
        'binaries-unavailable',
        name,
        `The node cannot download the kubelet ${to} from ${settings.binaries}: ${sourceRefusal}`,
        'Give the node network access to that source, or name a mirror under "binaries" in clusters.yaml.',
      );
}

/** A restart brings up the kubelet that the run expects. */
export function* checkKubeletPrograms({ examined, to }: HostFacts): Iterable<Finding> {
  for (const { name, kubelet, otherKubelet, installedKubelet, needsUpgrade, replaced } of examined) {
    if (otherKubelet && needsUpgrade && !replaced)
      yield finding(
        'cannot-upgrade-in-place',
        name,
        `The kubelet runs as ${otherKubelet}, which is neither what its unit starts nor on root's PATH.`,
        'Name that program in the ExecStart of kubelet.service, or have the node replaced.',
      );
    if (compareVersions(installedKubelet, to) > 0 && compareVersions(installedKubelet, kubelet) !== 0)
      yield finding(
        'version-skew',
        name,
        `${installedKubelet} is installed while ${kubelet} still runs. The next restart would start a kubelet that is newer than ${to}.`,
        `Install ${kubelet} again, and hold its package.`,
      );
  }
}

export function* checkCgroups({ kubelets, to }: ManifestFacts): Iterable<Finding> {
  if (compareVersions(to, 'v1.35.0') < 0) return;
  for (const node of kubelets.filter(({ cgroupV2, replaced }) => !cgroupV2 && !replaced)) {
    const flags = kubeletFlags(node).map(({ flag }) => flag);
    const fails =
      valuesOf(flags, 'fail-cgroupv1').at(-1) ?? node.settings.find(({ name }) => name === 'failCgroupV1')?.value;
    if (String(fails) === 'false') continue;
    yield finding(
      'cgroup-v1',
      node.name,
      `The node uses cgroup v1, on which the ${to} kubelet does not start.`,
      "Move the node to cgroup v2, or set failCgroupV1: false in the kubelet's configuration.",
    );
  }
}

/** From v1.37 on, a volume is mounted with one pod's SELinux label, and no longer relabelled for each. */
export function* checkSeLinux({ examined, to, cluster }: HostFacts): Iterable<Finding> {
  const nodes = examined.filter(({ hasSeLinux, kubelet }) => hasSeLinux && compareVersions(kubelet, 'v1.37.0') < 0);
  if (nodes.length > 0 && compareVersions(to, 'v1.37.0') >= 0)
    yield finding(
      'selinux-mount',
      cluster,
      `SELinux is enabled on ${namesOf(nodes)}, and v1.37 turns the feature SELinuxMount on. Of two pods that share a volume with different labels, one then does not start.`,
      "Find such pods with the controller manager's selinux-warning-controller, and give them seLinuxChangePolicy: Recursive.",
    );
}

/** The scripts never use the container runtime of a worker that is replaced, so any runtime is accepted there. */
export function* checkRuntimeKinds({ nodes }: RequestFacts): Iterable<Finding> {
  const others = nodes.filter(
    (node) => (node.isControlPlane || isUpgradedInPlace(node)) && !/^(containerd|cri-o):/.test(node.runtime),
  );
  for (const [runtime, affected] of groupBy(others, (node) => [node.runtime.split(':')[0] ?? '']))
    yield finding(
      'container-runtime-unsupported',
      runtime,
      `The container runtime of ${namesOf(affected)} is ${runtime}, and replank supports only containerd and CRI-O.`,
      'Move to containerd or CRI-O, or try the upgrade on a cluster that does not matter and then override this.',
    );
}

/** CRI-O has a release for each minor of Kubernetes. */
export function* checkCriO({ nodes, to }: RequestFacts): Iterable<Finding> {
  const outdated = nodes
    .filter(isUpgradedInPlace)
    .filter(({ runtime }) => runtime.startsWith('cri-o:') && minorsBetween(runtime, to) > 0);
  for (const [runtime, affected] of groupBy(outdated, (node) => [node.runtime.replace('://', '-')]))
    yield finding(
      'container-runtime-old',
      runtime,
      `CRI-O supports the Kubernetes of its own minor, and an upgrade in place to ${to} leaves ${runtime} on ${namesOf(affected)}.`,
      'Upgrade CRI-O on those nodes afterwards, or have the nodes replaced.',
    );
}

/** containerd lists no 1.x release for Kubernetes v1.36, and the kubelet's fallback for it is due to go in v1.38. */
export function* checkRuntimes({ nodes, to }: RequestFacts): Iterable<Finding> {
  if (compareVersions(to, 'v1.36.0') < 0) return;
  const outdated = nodes.filter(isUpgradedInPlace).filter(({ runtime }) => /^containerd:\/\/v?1\./.test(runtime));
  for (const [runtime, affected] of groupBy(outdated, (node) => [node.runtime.replace('://', '-')]))
    yield finding(
      compareVersions(to, 'v1.38.0') < 0 ? 'container-runtime-old' : 'container-runtime-too-old',
      runtime,
      `containerd 1.x does not support Kubernetes ${to}, and an upgrade in place leaves it on ${namesOf(affected)}.`,
      'Upgrade containerd on those nodes first, or have the nodes replaced from an AMI with containerd 2.',
    );
}
