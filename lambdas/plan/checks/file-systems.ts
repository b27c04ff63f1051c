import { type Finding, finding, some } from '../../../core/api/findings.ts';
import type { Examined } from '../facts/host-facts.ts';

/** Each node can be written to, and can run a staged program, wherever the run needs that. */
export function* checkFileSystems({ examined }: Examined): Iterable<Finding> {
  for (const { name, isControlPlane, rolls, replaced, ...node } of examined) {
    if (node.readOnlyFolders)
      yield finding(
        'read-only-file-system',
        name,
        `The run has to write to ${some(node.readOnlyFolders.split('\n'))}, which root cannot.`,
        'Mount it writable.',
      );
    if (node.readOnlyKubeletFiles && rolls && !replaced)
      yield finding(
        'cannot-upgrade-in-place',
        name,
        `Even root cannot replace ${some(node.readOnlyKubeletFiles.split('\n'))}, as on an immutable operating system.`,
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
