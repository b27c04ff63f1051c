import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { minorsBetween } from '../../../core/policy/version.ts';

const labelsOf = (series: string) =>
  Object.fromEntries([...series.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]));

interface DeprecationFacts {
  controlPlane: { name: string; deprecations: { series: string[] } }[];
  to: string;
}

/**
 * No client has requested an API that the target no longer serves. Each API server counts only its own requests, so all
 * are read.
 */
export function* checkRemovedApis({ controlPlane, to }: DeprecationFacts): Iterable<Finding> {
  const calls = controlPlane.flatMap(({ name, deprecations }) =>
    deprecations.series
      .map(labelsOf)
      .flatMap(({ group, version, resource, removed_release: release }) =>
        minorsBetween(`${release}.0`, to) >= 0
          ? [{ name, release, api: [group, version, resource].filter(Boolean).join('/') }]
          : [],
      ),
  );
  for (const { api, release } of calls) {
    const servers = listNames(calls.flatMap((call) => (call.api === api ? call.name : [])));
    yield finding(
      'removed-api',
      api,
      `Kubernetes ${release} removes ${api}, and the API server on ${servers} has had requests for that API since it started.`,
      'Find the client in the audit log, by the annotation k8s.io/removed-release, and update it. Then override this, since only a restart resets the metric.',
    );
  }
}
