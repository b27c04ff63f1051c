import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import type { HostFacts } from '../facts/host-facts.ts';

/** On each node, the run can write to the folders that it needs, and can execute the binaries that it stages. */
export function* checkFileSystems({ examined }: HostFacts): Iterable<Finding> {
  for (const { name, isControlPlane, needsUpgrade, replaced, ...node } of examined) {
    if (node.readOnlyFolders)
      yield finding(
        'read-only-file-system',
        name,
        `The run has to write to ${listNames(node.readOnlyFolders.split('\n'))}, which root cannot.`,
        `Mount that file system writable on ${name}.`,
      );
    if (node.readOnlyKubeletFiles && needsUpgrade && !replaced)
      yield finding(
        'cannot-upgrade-in-place',
        name,
        `Even root cannot replace ${listNames(node.readOnlyKubeletFiles.split('\n'))}, as on an immutable operating system.`,
        `Have the node replaced: in clusters.yaml, set "strategy: replace" for ${isControlPlane ? '"controlPlane"' : 'its pool'}.`,
      );
    if (!node.canRunBinaries && (isControlPlane || !node.packaged))
      yield finding(
        'noexec-file-system',
        name,
        'Both /var/lib/replank and /opt/replank are on file systems that are mounted noexec or read-only, so the target kubeadm cannot be run.',
        'Mount a file system at /opt/replank that allows programs to run.',
      );
  }
}
