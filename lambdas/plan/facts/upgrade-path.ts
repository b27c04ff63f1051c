/** The hops by which a run gets from what is live to its target. */

import { DeadEnd, finding } from '../../../core/api/findings.ts';
import { isPlain, withTls, withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import { withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import { withChange } from '../../../core/kubeadm/reconfiguring.ts';
import type { Hop } from '../../../core/policy/hops.ts';
import { isSameHop, layOut, minorOf, minorsOnTheWay } from '../../../core/policy/hops.ts';
import { compareVersions, tagOf, versionIn } from '../../../core/policy/version.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { InspectedNode, Inspection } from './control-plane-facts.ts';
import { runningIn } from './control-plane-facts.ts';
import { surveySources, wantedAt, withProvenAmis } from './group-facts.ts';
import { renderOn } from './render-on-node.ts';

const oldest = (versions: string[]) => versions.toSorted(compareVersions)[0];

/** A minor on the way is taken at the patch that an API server has, that the run chose before, or else the newest. */
async function versionsOnTheWay(hosts: Hosts, inspection: Inspection, via: string[] = []) {
  const { controlPlane, nodes, kubeadm, settings, intent, to } = inspection;
  const apiServers = controlPlane.map(
    ({ live }) => /v1\.\d+\.\d+/.exec(tagOf(live['kube-apiserver'].image))?.[0] ?? '',
  );
  const live = {
    apiServer: oldest(apiServers) ?? '',
    configuration: kubeadm.kubernetesVersion,
    kubelet: oldest(nodes.map(({ kubelet }) => kubelet)) ?? '',
  };
  const versions: string[] = [];
  for (const minor of intent.to ? minorsOnTheWay(live, to) : []) {
    const known = [...apiServers, ...via].filter((version) => minorOf(version) === minor).sort(compareVersions);
    const ask = async ({ host }: InspectedNode) =>
      (
        await hosts.run(
          host,
          'find-release',
          { SOURCE: settings.binaries, MINOR: `v${minor}` },
          minor.replace('.', '-'),
        )
      ).offered;
    const version = (known.length > 0 || !controlPlane[0] ? known : await ask(controlPlane[0])).at(-1);
    if (!version) {
      const message = `The way to ${to} leads through this minor, of which ${settings.binaries} offers no release.`;
      throw new DeadEnd(
        finding(
          'hop-unavailable',
          `v${minor}`,
          message,
          'Add its kubeadm, kubelet and kubectl to the source of binaries.',
        ),
      );
    }
    versions.push(version);
  }
  return versions;
}

/** Whether the etcd image tag in kubeadm-config is one that a run stored there for the present version. */
async function isReplanksTag({ runs }: StepContext, { cluster, kubeadm, settings }: Inspection) {
  const { kubernetesVersion: version, etcd } = kubeadm;
  const tag = etcd.local?.imageTag;
  if (!tag) return false;
  const journal = runs.journalOf(cluster);
  if (settings.etcdImageTags[version] === tag || (await journal.hasEtcdTag(version, tag))) return true;
  // Release 0.1.0 noted nothing in the journal, but its run has the request and the settings.
  const last = await runs.find((await journal.runWithLatestSnapshot()) ?? '');
  return last?.to === version && [last.intent.etcdImageTag, last.settings.etcdImageTags[version]].includes(tag);
}

/**
 * For each version: the etcd image tag that kubeadm-config is to have, and the etcd that its kubeadm then renders.
 * A tag that is named for one version does not outlive it. A person's own stays until one is named in its place.
 */
async function stopsAt(hosts: Hosts, inspection: Inspection, versions: string[], isNamed: boolean) {
  const {
    controlPlane: [first],
    intent,
    settings,
    kubeadm,
    to,
  } = inspection;
  let asked = withChange(withTls(withUsableSans(kubeadm)), intent.configuration);
  let expires = isNamed;
  const stops = [];
  for (const version of versions) {
    const namedTag =
      (version === to ? intent.etcdImageTag : undefined) ?? (intent.to && settings.etcdImageTags[version]);
    const inherited = expires && version !== asked.kubernetesVersion ? undefined : asked.etcd.local?.imageTag;
    const storedTag = namedTag ?? inherited;
    expires ||= namedTag !== undefined;
    asked = withEtcdTag({ ...asked, kubernetesVersion: version }, storedTag);
    const render = async (node: InspectedNode) =>
      (await renderOn(hosts, inspection, node, asked, { aside: version })).rendered.etcd;
    const etcdTag = first?.live.etcd && (asked.etcd.local?.imageTag || tagOf((await render(first))?.image ?? ''));
    stops.push({ version, namedTag, storedTag, etcdTag });
  }
  return stops;
}

/** What the groups launch from during a hop. Only those whose nodes it replaces count. */
async function sourcesDuring(hop: Hop, { sources, groups, settings, controlPlaneGroups, nodes }: Inspection) {
  if (hop.isLast) return sources;
  const wanted = wantedAt(hop.to, hop.rollsNodes ? settings : { ...settings, pools: {} }, controlPlaneGroups);
  return withProvenAmis(await surveySources(hop.kind === 'version' ? wanted : [], groups), nodes, hop.to);
}

/** The inspection, and the hops that are left. */
export async function setCourse(hosts: Hosts, inspection: Inspection, context: StepContext) {
  const { via, hop } = context.run;
  const { controlPlane, nodes, kubeadm, intent, to } = inspection;
  // A hop lasts until it has been verified, although the cluster may show nothing of it that is left to do.
  const isOvertaken = runningIn(inspection).some(({ version }) => compareVersions(version, hop?.to ?? '') > 0);
  const open = hop?.isDone || isOvertaken ? undefined : hop;
  const onTheWay = await versionsOnTheWay(hosts, inspection, via);
  const versions = open && ![...onTheWay, to].includes(open.to) ? [open.to, ...onTheWay] : onTheWay;
  const stops = await stopsAt(hosts, inspection, [...versions, to], await isReplanksTag(context, inspection));
  const members = controlPlane.flatMap(({ live, member }) =>
    live.etcd ? { manifest: live.etcd, version: member?.version ?? '' } : [],
  );
  const [eldest] = members.toSorted((a, b) => compareVersions(a.version, b.version));
  const laidOut = layOut({
    from: kubeadm.kubernetesVersion,
    etcdPatchTags: inspection.settings.etcdPatchImageTags,
    stops,
    kubelet: oldest(nodes.map(({ kubelet }) => kubelet)) ?? '',
    etcdTag: eldest && (versionIn(tagOf(eldest.manifest.image)) ? tagOf(eldest.manifest.image) : eldest.version),
    plainClients: members.some(({ manifest }) => !manifest.flags.get('advertise-client-urls')?.startsWith('https:')),
    lacksPeerCertificates:
      members.length > 1 && members.some(({ manifest }) => isPlain(manifest) && !manifest.flags.get('peer-cert-file')),
    emulates: intent.reversible && !inspection.isCommitting ? minorOf(kubeadm.kubernetesVersion) : undefined,
  });
  if (open && !laidOut.some((each) => isSameHop(each, open))) laidOut.unshift(open);
  const hops = await Promise.all(
    laidOut.map(async (each) => ({ hop: each, sources: await sourcesDuring(each, inspection) })),
  );
  return { ...inspection, via: versions, stops, hops, passed: open ? undefined : hop };
}

export type Course = Awaited<ReturnType<typeof setCourse>>;
