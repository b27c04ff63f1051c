/** A run reaches its target in hops. Each is planned afresh, has backups of its own, and is as far as a rollback goes. */

import * as z from 'zod';
import { compareVersions, minorsBetween, tagOf, versionIn } from './version.ts';

export const Hop = z.object({
  /**
   * - `version`: the control plane goes to `to`, which kubeadm's configuration then says too. No other kind writes there.
   * - `etcd`: only etcd changes, to a patch release that its next minor requires.
   * - `tls`: the first half of etcd's move to TLS, where one restart cannot do it all.
   * - `emulation`: the binaries of `to` act as the old minor, and the run parks.
   */
  kind: z.enum(['version', 'etcd', 'tls', 'emulation']),
  /** The version that it leads to, or leads towards. */
  to: z.string(),
  /** Whose kubeadm renders it, if not that version's. */
  renderedBy: z.string().optional(),
  /** In place of the one in kubeadm's configuration. */
  etcdTag: z.string().optional(),
  /** A minor, such as 1.33. */
  emulates: z.string().optional(),
  /** Members get certificates with which to call each other, and go on listening in plain HTTP. */
  plainPeers: z.boolean().optional(),
  rollsNodes: z.boolean().optional(),
  isLast: z.boolean().optional(),
});
export type Hop = z.infer<typeof Hop>;

/** The patch release that every member must run before any moves on to a minor, by etcd's upgrade guides. */
const STEPPING_STONES: Record<number, string> = { 6: '3.5.32-0', 7: '3.6.11-0' };

export const KUBELET_MAY_LAG = 3;

/** The etcd releases that lie on the way between two. Any of `others` stands in for an earlier patch of its minor. */
export const steppingStones = (from: string, to: string, others: string[] = []) =>
  Object.entries(STEPPING_STONES).flatMap(([minor, stone]) =>
    minorsBetween(`3.${minor}.0`, to) >= 0 && compareVersions(from, stone) < 0
      ? (others.find((other) => minorsBetween(stone, other) === 0 && compareVersions(other, stone) >= 0) ?? stone)
      : [],
  );

/** From v1.36 on, kubeadm gives every etcd the flags of 3.6. */
export const canRender = (kubeadm: string, etcdTag: string) =>
  !(compareVersions(kubeadm, 'v1.36.0') >= 0 && compareVersions(etcdTag, '3.6.0') < 0);

export const minorOf = (version: string, ahead = 0) => `1.${(versionIn(version)?.minor ?? 0) + ahead}`;

/**
 * The minors before the target's that need a hop. That of the API servers is one of them if an earlier hop is
 * unfinished: kubeadm's configuration is still behind it, or a kubelet would be too far behind the next.
 */
export function minorsOnTheWay(live: { apiServer: string; configuration: string; kubelet: string }, to: string) {
  const distance = minorsBetween(live.apiServer, to);
  const isUnfinished =
    minorsBetween(live.configuration, live.apiServer) > 0 ||
    minorsBetween(live.kubelet, live.apiServer) >= KUBELET_MAY_LAG;
  return Array.from({ length: Math.max(0, distance) }, (_, ahead) => minorOf(live.apiServer, ahead)).slice(
    isUnfinished ? 0 : 1,
  );
}

export interface Distance {
  /** Each version on the way and then the target, with the etcd tag that goes with it. */
  stops: { version: string; etcdTag?: string }[];
  /** The version in kubeadm's configuration. */
  from?: string;
  /** The etcd image tags that the settings offer as stepping stones. */
  etcdPatchTags?: string[];
  /** The oldest member's. Absent where etcd is external. */
  etcdTag?: string;
  /** The oldest. */
  kubelet: string;
  /** A member serves its API server in plain HTTP. */
  plainClients?: boolean;
  /** There are several members, and one could not call a peer in TLS. */
  lacksPeerCertificates?: boolean;
  /** The minor to emulate, for a run that is to stay reversible. */
  emulates?: string;
}

/** While the API servers may yet have to go back with it, etcd keeps its minor. */
function firstHop({
  stops: [first],
  etcdTag,
  plainClients,
  lacksPeerCertificates,
  emulates,
}: Distance): Hop | undefined {
  const crosses = minorsBetween(etcdTag ?? '', first?.etcdTag ?? '') > 0;
  if (!first || !(emulates || lacksPeerCertificates || (plainClients && crosses))) return undefined;
  return {
    kind: emulates ? 'emulation' : 'tls',
    to: first.version,
    emulates,
    etcdTag: crosses ? etcdTag : undefined,
    plainPeers: lacksPeerCertificates || undefined,
  };
}

/** Nodes are rolled at the end, and before that only where the next hop would leave a kubelet too far behind. */
export function layOut(distance: Distance) {
  const hops = [firstHop(distance) ?? []].flat();
  let { etcdTag = '', kubelet } = distance;
  for (const [index, { version: to, etcdTag: wanted = '' }] of distance.stops.entries()) {
    const before = distance.stops[index - 1]?.version ?? distance.from;
    for (const stone of steppingStones(etcdTag, wanted, distance.etcdPatchTags))
      hops.push({ kind: 'etcd', to, etcdTag: stone, renderedBy: canRender(to, stone) ? undefined : before });
    if (compareVersions(wanted, etcdTag) > 0) etcdTag = wanted;
    const next = distance.stops[index + 1];
    const rollsNodes = !next || minorsBetween(kubelet, next.version) > KUBELET_MAY_LAG;
    if (rollsNodes) kubelet = to;
    hops.push({ kind: 'version', to, rollsNodes, isLast: !next });
  }
  return hops;
}

export const isSameHop = (a: Hop, b: Hop) => a.kind === b.kind && a.to === b.to && a.etcdTag === b.etcdTag;

/** Where a hop leaves the cluster. */
export function describeHop({ kind, to, etcdTag, emulates, plainPeers, rollsNodes }: Hop) {
  const peers = plainPeers ? ', with etcd in TLS towards its clients' : '';
  return {
    version: `${to}${rollsNodes ? '' : ' on the control plane'}`,
    etcd: `etcd ${etcdTag}`,
    tls: `${to} on the control plane${peers || ', with etcd in TLS'}`,
    emulation: `${to} emulating ${emulates}${peers}`,
  }[kind];
}

/** The version that a component behaves as. */
export const servedBy = ({ image, emulates }: { image: string; emulates?: string }) =>
  emulates ? `v${emulates}.0` : tagOf(image);
