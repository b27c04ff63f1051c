import { type Finding, finding } from '../../../core/api/findings.ts';
import type { HostFacts } from '../facts/host-facts.ts';

/** A command expires after ten minutes, and Kubernetes backdates a certificate by five. */
const MOST_SKEW_SECONDS = 120;

/** Each node that replank works on has what the scripts and kubeadm need. */
export function* checkHosts({ examined, unexamined, settings }: HostFacts): Iterable<Finding> {
  for (const { name, failure } of unexamined) {
    yield finding(
      'node-unexamined',
      name,
      failure,
      'See that the node has bash and coreutils, and that its disk works.',
    );
  }
  for (const { name, secondsAhead } of examined.filter((node) => Math.abs(node.secondsAhead) > MOST_SKEW_SECONDS)) {
    const message = `The node's clock is ${Math.round(Math.abs(secondsAhead))} s ${secondsAhead > 0 ? 'ahead' : 'behind'}. The node uses that clock to decide whether a command has expired, and to date its certificates.`;
    yield finding(
      'clock-skew',
      name,
      message,
      'Synchronize the clock, for example with chrony and the Amazon Time Sync Service.',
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
        `Install the missing tools on ${name}.`,
      );
    }
    // Only a worker's kubelet is patched, and a patch that the worker has lost is reported as a hand edit.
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
