import { type Finding, finding } from '../../../core/api/findings.ts';
import type { Examined } from '../facts/host-facts.ts';

/** A command is good for ten minutes, and Kubernetes backdates a certificate by five. */
const MOST_SKEW_SECONDS = 120;

/** Each node that replank works on has what the scripts and kubeadm need. */
export function* checkHosts({ examined, unexamined, settings }: Examined): Iterable<Finding> {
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
  for (const { name, missingTools, hasPatches, isControlPlane, registersAs = name } of examined) {
    if (registersAs !== name)
      yield finding(
        'node-name-changes',
        name,
        `At its next restart the kubelet would call itself ${registersAs}, and its credentials are those of ${name}.`,
        `Give the machine its former hostname, or the kubelet --hostname-override=${name}.`,
      );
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
  }
}
