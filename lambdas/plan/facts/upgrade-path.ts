import { FatalFinding, finding } from '../../../core/api/findings.ts';
import { asksForChange, coversControlPlane, coversNode } from '../../../core/api/scope.ts';
import { usesPlainHttp } from '../../../core/kubeadm/etcd-tls.ts';
import { withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import { type Hop, intermediateMinors, isSameHop, minorOf, planHops } from '../../../core/policy/hops.ts';
import { compareVersions, tagOf, versionIn } from '../../../core/policy/version.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { StepContext } from '../../runtime/step.ts';
import {
  type ControlPlaneFacts,
  type InspectedNode,
  kubernetesVersionOf,
  requestedConfiguration,
  runningIn,
} from './control-plane-facts.ts';
import { keepVerifiedAmis, type LaunchSource, readSources, wantedSourcesAt } from './group-facts.ts';
import { renderOn } from './render-on-node.ts';

/** A Kubernetes version on the upgrade path, with its etcd image tags. */
interface PathVersion {
  version: string;
  /** The tag that the request or the settings name for this version. */
  namedTag?: string;
  /** The tag that kubeadm-config is to have. */
  storedTag?: string;
  /** The tag that this version's kubeadm then renders. */
  etcdTag?: string;
}

/** The control plane's facts, with the hops that lead from the running versions to the target. */
export interface UpgradePathFacts extends ControlPlaneFacts {
  /** The hops that are left, each with what the Auto Scaling groups launch from during it. */
  hops: { hop: Hop; sources: LaunchSource[] }[];
  /** The intermediate versions. */
  via: string[];
  /** The intermediate versions, and then the target. */
  pathVersions: PathVersion[];
  /** The run's previous hop, if that is over. */
  previousHop?: Hop;
}

const oldest = (versions: string[]) => versions.toSorted(compareVersions)[0] ?? '';

/** The oldest kubelet that the run may upgrade on its way. */
const oldestKubeletOf = ({ nodes, intent }: ControlPlaneFacts) =>
  oldest(nodes.flatMap((node) => (coversNode(intent, node) ? node.kubelet : [])));

/**
 * An intermediate minor gets the patch that an API server runs or that the run chose earlier, or else its newest patch.
 */
async function intermediateVersions(hosts: Hosts, facts: ControlPlaneFacts, via: string[] = []) {
  const { controlPlane, kubeadm, settings, intent, to } = facts;
  const apiServers = controlPlane.map(({ live }) => kubernetesVersionOf(live['kube-apiserver']));
  const live = {
    apiServer: oldest(apiServers),
    configuration: kubeadm.kubernetesVersion,
    kubelet: oldestKubeletOf(facts),
  };
  const versions: string[] = [];
  for (const minor of intent.to ? intermediateMinors(live, to) : []) {
    const known = [...apiServers, ...via].filter((version) => minorOf(version) === minor).sort(compareVersions);
    const parameters = { SOURCE: settings.binaries, MINOR: `v${minor}` };
    const ask = async ({ host }: InspectedNode) =>
      (await hosts.run(host, 'find-release', parameters, minor.replace('.', '-'))).offered;
    const version = (known.length > 0 || !controlPlane[0] ? known : await ask(controlPlane[0])).at(-1);
    if (!version) {
      const message = `The upgrade to ${to} has to pass through v${minor}, and ${settings.binaries} offers no release of that minor.`;
      const remedy = `Add kubeadm, kubelet and kubectl of v${minor} to the source of binaries.`;
      throw new FatalFinding(finding('hop-unavailable', `v${minor}`, message, remedy));
    }
    versions.push(version);
  }
  return versions;
}

/** Whether an earlier run, and not a person, stored kubeadm-config's etcd image tag for the present version. */
async function isTagFromEarlierRun({ runs }: StepContext, { cluster, kubeadm, settings }: ControlPlaneFacts) {
  const { kubernetesVersion: version, etcd } = kubeadm;
  const tag = etcd.local?.imageTag;
  if (!tag) return false;
  const journal = runs.journalOf(cluster);
  if (settings.etcdImageTags[version] === tag || (await journal.hasEtcdTag(version, tag))) return true;
  // A run of release 0.1.0 did not write the tag to the journal, but its stored request and settings have the tag.
  const last = await runs.find((await journal.runWithLatestSnapshot('upgrade')) ?? '');
  return last?.to === version && [last.intent.etcdImageTag, last.settings.etcdImageTags[version]].includes(tag);
}

/**
 * A tag that the request or the settings name for one version is removed at the next version. A tag that a person put
 * in kubeadm-config stays until another tag is named.
 */
async function withEtcdTags(
  hosts: Hosts,
  facts: ControlPlaneFacts,
  versions: string[],
  isNamed: boolean,
): Promise<PathVersion[]> {
  const { controlPlane, intent, settings, to } = facts;
  const [first] = controlPlane;
  let asked = requestedConfiguration(facts);
  let expires = isNamed;
  const pathVersions = [];
  for (const version of versions) {
    const namedTag =
      (version === to ? intent.etcdImageTag : undefined) ?? (intent.to && settings.etcdImageTags[version]);
    const inherited = expires && version !== asked.kubernetesVersion ? undefined : asked.etcd.local?.imageTag;
    const storedTag = namedTag ?? inherited;
    expires ||= namedTag !== undefined;
    asked = withEtcdTag({ ...asked, kubernetesVersion: version }, storedTag);
    const renderEtcd = async (node: InspectedNode) =>
      (await renderOn(hosts, facts, node, asked, { aside: version })).rendered.etcd;
    const etcdTag = first?.live.etcd && (asked.etcd.local?.imageTag || tagOf((await renderEtcd(first))?.image ?? ''));
    pathVersions.push({ version, namedTag, storedTag, etcdTag });
  }
  return pathVersions;
}

/** What the Auto Scaling groups launch from during a hop. Only the groups whose nodes the hop replaces are included. */
async function sourcesDuring(
  hop: Hop,
  { sources, groups, settings, controlPlaneGroups, nodes, intent }: ControlPlaneFacts,
) {
  if (hop.isLast) return sources;
  const wanted = wantedSourcesAt(hop.to, hop.rollsNodes ? settings : { ...settings, pools: {} }, controlPlaneGroups, {
    ...intent,
    pools: {},
  });
  return keepVerifiedAmis(await readSources(hop.kind === 'version' ? wanted : [], groups), nodes, hop.to);
}

export async function planUpgradePath(
  hosts: Hosts,
  facts: ControlPlaneFacts,
  context: StepContext,
): Promise<UpgradePathFacts> {
  const { via, hop } = context.run;
  const { controlPlane, kubeadm, intent, to, sources } = facts;
  if (!coversControlPlane(intent) || !asksForChange(intent)) {
    const kind = intent.kind === 'renew-certificates' ? 'certificates' : intent.only ? 'pools' : 'version';
    const only = { kind, to, rollsNodes: kind === 'pools', isLast: true } as const;
    const pathVersions = [{ version: to, storedTag: kubeadm.etcd.local?.imageTag }];
    return { ...facts, via: [], pathVersions, hops: [{ hop: only, sources }] };
  }
  // A hop stays open until it has been verified, even if the cluster shows no work left for it.
  const isSuperseded = runningIn(facts).some(({ version }) => compareVersions(version, hop?.to ?? '') > 0);
  const openHop = hop?.isDone || isSuperseded ? undefined : hop;
  const intermediate = await intermediateVersions(hosts, facts, via);
  const versions =
    openHop && ![...intermediate, to].includes(openHop.to) ? [openHop.to, ...intermediate] : intermediate;
  const pathVersions = await withEtcdTags(hosts, facts, [...versions, to], await isTagFromEarlierRun(context, facts));
  const members = controlPlane.flatMap(({ live, member }) =>
    live.etcd ? { manifest: live.etcd, version: member?.version ?? '' } : [],
  );
  const [oldestMember] = members.toSorted((a, b) => compareVersions(a.version, b.version));
  const laidOut = planHops({
    from: kubeadm.kubernetesVersion,
    etcdPatchTags: facts.settings.etcdPatchImageTags,
    stops: pathVersions,
    kubelet: oldestKubeletOf(facts),
    etcdTag:
      oldestMember &&
      (versionIn(tagOf(oldestMember.manifest.image)) ? tagOf(oldestMember.manifest.image) : oldestMember.version),
    plainClients: members.some(({ manifest }) => !manifest.flags.get('advertise-client-urls')?.startsWith('https:')),
    lacksPeerCertificates:
      members.length > 1 &&
      members.some(({ manifest }) => usesPlainHttp(manifest) && !manifest.flags.get('peer-cert-file')),
    emulates: intent.reversible && !facts.isCommitting ? minorOf(kubeadm.kubernetesVersion) : undefined,
  });
  if (openHop && !laidOut.some((each) => isSameHop(each, openHop))) laidOut.unshift(openHop);
  const hops = await Promise.all(
    laidOut.map(async (each) => ({ hop: each, sources: await sourcesDuring(each, facts) })),
  );
  return { ...facts, via: versions, pathVersions, hops, previousHop: openHop ? undefined : hop };
}
