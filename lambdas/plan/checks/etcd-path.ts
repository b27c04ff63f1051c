import { type Finding, finding } from '../../../core/api/findings.ts';
import { usesPlainHttp } from '../../../core/kubeadm/etcd-tls.ts';
import { canRender } from '../../../core/policy/hops.ts';
import { compareVersions, minorsBetween, tagOf, versionIn } from '../../../core/policy/version.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';
import type { UpgradePathFacts } from '../facts/upgrade-path.ts';

/**
 * If one of these flags changed, etcd would start on an empty folder, as an unknown member, or at a URL that the run
 * does not check.
 */
const IDENTITY = [
  'name',
  'data-dir',
  'wal-dir',
  'config-file',
  'initial-advertise-peer-urls',
  'advertise-client-urls',
  'listen-client-http-urls',
];

/**
 * A TLS migration changes the URLs on purpose, and a member's name does not identify it, so only these are compared
 * then.
 */
const LOCATION = ['data-dir', 'wal-dir', 'config-file'];

/** The new etcd can start from the old one's data, and is the same member. */
export function* checkEtcdPath({ controlPlane, laterHops, pathVersions }: ManifestFacts): Iterable<Finding> {
  const { namedTag } = pathVersions.at(-1) ?? {};
  for (const { name, live, member } of controlPlane) {
    const from = member?.version ?? tagOf(live.etcd?.image ?? '');
    if (namedTag && compareVersions(namedTag, from) < 0)
      yield finding(
        'etcd-downgrade',
        name,
        `etcd ${namedTag} is older than the ${from} that runs.`,
        `Name ${from} or a later tag.`,
      );
  }
  for (const { name, member, ...node } of [...controlPlane, ...laterHops]) {
    const [live, next] = [node.live.etcd, node.next.etcd];
    if (!live || !next) continue;
    const [from, to] = [versionIn(tagOf(live.image)) ? tagOf(live.image) : (member?.version ?? ''), tagOf(next.image)];
    if (minorsBetween(from, to) > 1)
      yield finding(
        'etcd-skipped-minor',
        name,
        `etcd cannot go from ${from} to ${to} at once.`,
        'Name an etcd image tag of the next minor.',
      );
    if ((next.flags.get('force-new-cluster') ?? 'false') !== 'false') {
      yield finding(
        'etcd-identity',
        name,
        `With --force-new-cluster, the etcd member on ${name} would leave the others and start a cluster of its own.`,
        'Remove that flag.',
      );
    }
    const identityOf = ({ flags, hostPathOf }: typeof live) => [
      ...(usesPlainHttp(live) ? LOCATION : IDENTITY).map((flag) =>
        flags.has(flag) ? `--${flag}=${flags.get(flag)}` : `no --${flag}`,
      ),
      `its data in ${hostPathOf(flags.get('data-dir'))}`,
    ];
    const wanted = identityOf(next);
    for (const [index, present] of identityOf(live).entries()) {
      if (present === wanted[index]) continue;
      yield finding(
        'etcd-identity',
        name,
        `etcd runs with ${present}, and kubeadm would start it with ${wanted[index]}.`,
        'Make etcd.local in the kubeadm-config ConfigMap describe the etcd that runs.',
      );
    }
  }
}

/** The etcd at each version of the path accepts the flags that the version's kubeadm renders. */
export function* checkEtcdAge({ pathVersions }: UpgradePathFacts): Iterable<Finding> {
  for (const { version, etcdTag = '' } of pathVersions)
    if (!canRender(version, etcdTag))
      yield finding(
        'etcd-too-old',
        version,
        `The kubeadm of ${version} starts etcd with the flags of 3.6, which ${etcdTag} rejects.`,
        'Remove etcd.local.imageTag from the kubeadm-config ConfigMap, or name a tag of 3.6 for this version under "etcdImageTags".',
      );
}

/** kubeadm upgrades etcd along with Kubernetes, unless its configuration names an image tag. */
export function* checkEtcdPin({ pathVersions, kubeadm, to }: UpgradePathFacts): Iterable<Finding> {
  const { storedTag, namedTag } = pathVersions.at(-1) ?? {};
  if (!storedTag || namedTag || !(minorsBetween(kubeadm.kubernetesVersion, to) > 0)) return;
  yield finding(
    'etcd-pinned',
    storedTag,
    `kubeadm-config pins etcd to the image tag ${storedTag}, so etcd is not upgraded to the version that goes with ${to}.`,
    'Remove etcd.local.imageTag from the ConfigMap, or name a tag for this version under "etcdImageTags".',
  );
}
