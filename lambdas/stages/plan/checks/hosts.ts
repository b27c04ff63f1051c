import { type Finding, finding } from '../../../model/findings.ts';
import { compareVersions } from '../../../model/version.ts';
import type { Examined } from '../examination.ts';

/** A command is good for ten minutes, and Kubernetes backdates a certificate by five. */
const MOST_SKEW_SECONDS = 120;

/** Each node that replank works on has what the scripts, kubeadm and the target kubelet need. */
export function* checkHosts({ examined, unexamined, settings, to }: Examined): Iterable<Finding> {
  for (const { name, failure } of unexamined) {
    yield finding(
      'node-unexamined',
      name,
      failure,
      'See that the node has bash and coreutils, and that its disk works.',
    );
  }
  for (const { name, secondsAhead } of examined.filter((node) => Math.abs(node.secondsAhead) > MOST_SKEW_SECONDS)) {
    const message = `The node's clock is ${Math.round(Math.abs(secondsAhead))} s ${secondsAhead > 0 ? 'ahead' : 'behind'}. By it the node decides whether a command has come too late, and dates its certificates.`;
    yield finding(
      'clock-skew',
      name,
      message,
      'Synchronize it, for example with chrony and the Amazon Time Sync Service.',
    );
  }
  for (const { name, missingTools, hasPatches, isControlPlane, rolls, cgroupV2, generatedConfig } of examined) {
    if (missingTools) {
      const tools = missingTools.split('\n').join(', ');
      yield finding(
        'tool-missing',
        name,
        `The node lacks ${tools}, which replank's scripts need.`,
        'Install it there.',
      );
    }
    // A worker has nothing to patch but its kubelet, and a patch that it has lost shows as a hand edit.
    if (settings.patchesDirectory && !hasPatches && isControlPlane) {
      yield finding(
        'patches-missing',
        name,
        `The node has no ${settings.patchesDirectory}, so its manifests would be rendered without their patches.`,
        'Put the folder back, or correct "patchesDirectory" in clusters.yaml.',
      );
    }
    if (rolls && !cgroupV2 && compareVersions(to, 'v1.35.0') >= 0 && !/^failCgroupV1: false$/m.test(generatedConfig)) {
      yield finding(
        'cgroup-v1',
        name,
        `The node uses cgroup v1, on which the ${to} kubelet does not start.`,
        'Move it to cgroup v2, or set failCgroupV1: false in the kubelet-config ConfigMap.',
      );
    }
  }
}
