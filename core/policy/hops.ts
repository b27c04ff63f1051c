/** A run reaches its target in hops. Each hop has its own plan and backups, and a rollback undoes only that hop. */

import * as z from 'zod';
import { compareVersions, minorsBetween, tagOf, versionIn } from './version.ts';

export const Hop = z.object({
  /**
   * - `version`: the control plane is upgraded to `to`. Only this kind uploads kubeadm's configuration.
   * - `etcd`: only etcd changes, to a patch release that its next minor requires.
   * - `tls`: the first half of etcd's TLS migration, if one restart cannot complete it.
   * - `emulation`: the binaries of `to` emulate the old minor, and the run parks.
   * - `pools`: only workers change.
   * - `certificates`: the control plane restarts with new certificates, and with the manifests that it has.
   */
  kind: z.enum(['version', 'etcd', 'tls', 'emulation', 'pools', 'certificates']),
  /** The Kubernetes version that this hop installs or prepares for. */
  to: z.string(),
  /** The version of the kubeadm that renders the manifests, if not `to`. */
  renderedBy: z.string().optional(),
  /** Overrides the etcd image tag in kubeadm's configuration. */
  etcdTag: z.string().optional(),
  /** The emulated minor, such as 1.33. */
  emulates: z.string().optional(),
  /** etcd members get peer certificates, but still listen for their peers in plain HTTP. */
  plainPeers: z.boolean().optional(),
  rollsNodes: z.boolean().optional(),
  isLast: z.boolean().optional(),
});
export type Hop = z.infer<typeof Hop>;

/** By etcd 3.x minor: the patch release that every member must run first, according to etcd's upgrade guides. */
const REQUIRED_ETCD_PATCHES: Record<number, string> = { 6: '3.5.32-0', 7: '3.6.11-0' };

export const MAX_KUBELET_SKEW = 3;

/** The etcd patch releases to install between two versions. A tag in `others` replaces an older tag of its minor. */
export const requiredEtcdPatches = (from: string, to: string, others: string[] = []) =>
  Object.entries(REQUIRED_ETCD_PATCHES).flatMap(([minor, patch]) =>
    minorsBetween(`3.${minor}.0`, to) >= 0 && compareVersions(from, patch) < 0
      ? (others.find((other) => minorsBetween(patch, other) === 0 && compareVersions(other, patch) >= 0) ?? patch)
      : [],
  );

/** From v1.36 on, kubeadm renders etcd 3.6's flags for every etcd version. */
export const canRender = (kubeadm: string, etcdTag: string) =>
  !(compareVersions(kubeadm, 'v1.36.0') >= 0 && compareVersions(etcdTag, '3.6.0') < 0);

export const minorOf = (version: string, ahead = 0) => `1.${(versionIn(version)?.minor ?? 0) + ahead}`;

/**
 * The minors before the target that need a hop. The API servers' current minor is included if an earlier hop is
 * unfinished: kubeadm's configuration is still older, or a kubelet would be too far behind the next minor.
 */
export function intermediateMinors(live: { apiServer: string; configuration: string; kubelet: string }, to: string) {
  const distance = minorsBetween(live.apiServer, to);
  const isUnfinished =
    minorsBetween(live.configuration, live.apiServer) > 0 ||
    minorsBetween(live.kubelet, live.apiServer) >= MAX_KUBELET_SKEW;
  const minors = Array.from({ length: Math.max(0, distance) }, (_, ahead) => minorOf(live.apiServer, ahead));
  return isUnfinished ? minors : minors.slice(1);
}

export interface UpgradePathFacts {
  /** Each intermediate version and then the target, with its etcd image tag. */
  stops: { version: string; etcdTag?: string }[];
  /** The version in kubeadm's configuration. */
  from?: string;
  /** The `etcdPatchImageTags` from the cluster's settings. */
  etcdPatchTags?: string[];
  /** The image tag of the oldest etcd member. Absent if etcd is external. */
  etcdTag?: string;
  /** The oldest kubelet version. */
  kubelet: string;
  /** An etcd member serves its API server in plain HTTP. */
  plainClients?: boolean;
  /** etcd has several members, and one of them has no certificate with which to call a peer over TLS. */
  lacksPeerCertificates?: boolean;
  /** The minor to emulate, for a run that is to stay reversible. */
  emulates?: string;
}

/** The emulation or TLS hop, if one is needed. etcd keeps its minor, since it may have to be rolled back too. */
function firstHop(facts: UpgradePathFacts): Hop | undefined {
  const { stops, etcdTag, plainClients, lacksPeerCertificates, emulates } = facts;
  const [first] = stops;
  const changesEtcdMinor = minorsBetween(etcdTag ?? '', first?.etcdTag ?? '') > 0;
  if (!first || !(emulates || lacksPeerCertificates || (plainClients && changesEtcdMinor))) return undefined;
  return {
    kind: emulates ? 'emulation' : 'tls',
    to: first.version,
    emulates,
    etcdTag: changesEtcdMinor ? etcdTag : undefined,
    plainPeers: lacksPeerCertificates || undefined,
  };
}

/** Nodes are upgraded in the last hop, and earlier only if the next hop would leave a kubelet too far behind. */
export function planHops(facts: UpgradePathFacts) {
  const hops = [firstHop(facts) ?? []].flat();
  let { etcdTag = '', kubelet } = facts;
  for (const [index, { version: to, etcdTag: wanted = '' }] of facts.stops.entries()) {
    const before = facts.stops[index - 1]?.version ?? facts.from;
    for (const patch of requiredEtcdPatches(etcdTag, wanted, facts.etcdPatchTags))
      hops.push({ kind: 'etcd', to, etcdTag: patch, renderedBy: canRender(to, patch) ? undefined : before });
    if (compareVersions(wanted, etcdTag) > 0) etcdTag = wanted;
    const next = facts.stops[index + 1];
    const rollsNodes = !next || minorsBetween(kubelet, next.version) > MAX_KUBELET_SKEW;
    if (rollsNodes) kubelet = to;
    hops.push({ kind: 'version', to, rollsNodes, isLast: !next });
  }
  return hops;
}

export const isSameHop = (a: Hop, b: Hop) => a.kind === b.kind && a.to === b.to && a.etcdTag === b.etcdTag;

/** The cluster's state after a hop, in words. */
export function describeHop({ kind, to, etcdTag, emulates, plainPeers, rollsNodes }: Hop) {
  const peers = plainPeers ? ', with etcd in TLS towards its clients' : '';
  return {
    version: `${to}${rollsNodes ? '' : ' on the control plane'}`,
    etcd: `etcd ${etcdTag}`,
    tls: `${to} on the control plane${peers || ', with etcd in TLS'}`,
    emulation: `${to} emulating ${emulates}${peers}`,
    pools: `${to} on the workers`,
    certificates: `${to} with new certificates`,
  }[kind];
}

/** The version that a component behaves as: the emulated minor, or else its image's tag. */
export const effectiveVersionOf = ({ image, emulates }: { image: string; emulates?: string }) =>
  emulates ? `v${emulates}.0` : tagOf(image);
