import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ClusterFacts } from '../facts/cluster-facts.ts';

/**
 * A request may only choose among what was allowed at deploy time. None of its configuration reaches a node unless this
 * check passes.
 */
export function* checkPermission({ cluster, intent: { configuration }, settings }: ClusterFacts): Iterable<Finding> {
  if (configuration && !settings.allowConfigurationChanges) {
    yield finding(
      'configuration-not-allowed',
      cluster,
      'The request changes the configuration, which is as powerful as root on the control plane, and the cluster has not opted in.',
      'Set "allowConfigurationChanges: true" in clusters.yaml, and deploy.',
    );
  }
  for (const repository of [configuration?.imageRepository, configuration?.etcd?.imageRepository]) {
    if (repository === undefined || settings.imageRepositories.includes(repository)) continue;
    yield finding(
      'configuration-not-allowed',
      repository,
      `The cluster does not allow the image repository ${repository}.`,
      'Add it to "imageRepositories" in clusters.yaml, and deploy.',
    );
  }
}
