import { coversControlPlane } from '../../../core/api/scope.ts';
import { awaitAll, onEachNode } from '../../../core/await-all.ts';
import { isOlderThan, isRenewalDue, sanChangesOf } from '../../../core/kubeadm/certificates.ts';
import {
  type Component,
  entryOf,
  KUBERNETES_COMPONENTS,
  mapComponents,
  type PerComponent,
} from '../../../core/kubeadm/components.ts';
import { peerFlagsOf, usesPlainHttp, withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import { configurationForHop } from '../../../core/kubeadm/hop-configuration.ts';
import type { PatchFile } from '../../../core/kubeadm/keep-edits.ts';
import { type ClusterConfiguration, retarget, withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import { isSamePod, type Manifest } from '../../../core/kubeadm/manifest.ts';
import type { Hop } from '../../../core/policy/hops.ts';
import { followersFirst } from '../../../core/policy/quorum.ts';
import { compareVersions, KubernetesVersion, tagOf } from '../../../core/policy/version.ts';
import { onStepFailed } from '../../../core/run/errors.ts';
import type { ResultOf } from '../../../ssm/operations.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import {
  type InspectedNode,
  kubernetesVersionOf,
  type Manifests,
  requestedConfiguration,
} from './control-plane-facts.ts';
import type { LaunchSource } from './group-facts.ts';
import { type HandEdits, type KubeletUpgrade, keepManifestEdits, kubeletsOf, manifestEdits } from './hand-edits.ts';
import { renderOn } from './render-on-node.ts';
import type { UpgradePathFacts } from './upgrade-path.ts';

/** A control-plane node, with what a hop's kubeadm renders for it. */
interface NodeInHop extends InspectedNode, Omit<ResultOf<'render'>, 'manifests'> {
  /** Each component's manifest after the hop. */
  rendered: Manifests;
  /** Only the components that restart. One that restarts just to renew its certificates has its live manifest here. */
  next: PerComponent<Manifest | undefined>;
}

/** A control-plane node in the first hop. */
export interface RenderedNode extends NodeInHop {
  edited: PerComponent<HandEdits>;
  /** Why the manifests could not be checked for hand edits. */
  whyNotCompared?: string;
  /** The patches that keep this node's hand edits. */
  patches: PatchFile[];
  /** The names that the API server's certificate gains and loses, if it is reissued. */
  reissue?: ReturnType<typeof sanChangesOf>;
}

/** A preview of a later hop on one node. `live` holds the manifests that the hop before leaves. */
interface HopPreview extends NodeInHop {
  hop: Hop;
  sources: LaunchSource[];
  target: ClusterConfiguration;
}

/** The upgrade path, with the manifests that kubeadm renders for it and the hand edits that they would lose. */
export interface ManifestFacts extends UpgradePathFacts {
  /** The first hop that is left. This plan's steps carry it out. */
  hop: Hop;
  /** What the Auto Scaling groups launch from during `hop`. */
  hopSources: LaunchSource[];
  /** kubeadm-config after `hop`. */
  target: ClusterConfiguration;
  controlPlane: RenderedNode[];
  kubelets: KubeletUpgrade[];
  laterHops: HopPreview[];
}

/**
 * Renders the manifests with the kubeadm of the node's oldest component, to find hand edits. A component that is
 * already at the target is compared with the target's manifest.
 */
async function renderCurrent(
  hosts: Hosts,
  facts: UpgradePathFacts,
  node: InspectedNode,
): Promise<{ current?: Manifests; whyNotCompared?: string }> {
  const [oldest = ''] = KUBERNETES_COMPONENTS.map((each) => kubernetesVersionOf(node.live[each])).sort(compareVersions);
  if (!KubernetesVersion.safeParse(oldest).success)
    return { whyNotCompared: "an image's tag is no Kubernetes version." };
  const etcdTag = tagOf(node.live.etcd?.image ?? '') || undefined;
  const configuration = retarget(withUsableSans(facts.kubeadm), oldest, etcdTag);
  return renderOn(hosts, facts, node, configuration, { aside: 'current' }).then(
    ({ rendered }) => ({ current: rendered }),
    onStepFailed((whyNotCompared) => ({ whyNotCompared })),
  );
}

/**
 * Keeps the live manifests that a hop does not change. Like kubeadm, no hop downgrades etcd. A hop may also hold etcd
 * at its tag, and an etcd hop changes nothing but etcd.
 */
function limitToHop(hop: Hop, live: Manifests, rendered: Manifests) {
  const isDowngrade = compareVersions(tagOf(rendered.etcd?.image ?? ''), tagOf(live.etcd?.image ?? '')) < 0;
  const isHeld = live.etcd && hop.etcdTag === tagOf(live.etcd.image) && !usesPlainHttp(live.etcd);
  return { ...(hop.kind === 'etcd' ? live : rendered), etcd: isDowngrade || isHeld ? live.etcd : rendered.etcd };
}

/** The rendered manifests whose pod differs from the live pod. */
const changedManifests = (live: Manifests, rendered: Manifests) =>
  mapComponents(rendered, (manifest, each) => (isSamePod(entryOf(live, each), manifest) ? undefined : manifest));

/** The manifest that each component restarts with: a new manifest, or the live one if only its certificates change. */
function nextOf(node: InspectedNode, rendered: Manifests, facts: UpgradePathFacts, hop: Hop) {
  const { kubeadm, intent } = facts;
  const { live, certificates } = node;
  const { credentials, apiServerCertificate: pem } = certificates;
  const names = hop.kind !== 'etcd' && intent.configuration?.apiServer?.certSANs;
  const reissue = names && pem ? sanChangesOf(pem, names, kubeadm, node.nodeConfig) : undefined;
  const changed = changedManifests(live, rendered);
  const nodeStops =
    Boolean(changed.etcd ?? changed['kube-apiserver'] ?? reissue) ||
    isRenewalDue([...credentials.etcd, ...credentials['kube-apiserver']], kubeadm, false);
  // A member's peer URL in etcd's member list is corrected only when that member is restarted.
  const hasStalePeerUrl = live.etcd && !usesPlainHttp(live.etcd) && node.member?.peerUrls?.[0]?.startsWith('http:');
  // A DaemonSet whose template stays the same restarts nothing.
  const renews = (each: Component) =>
    (each === 'etcd' || !facts.isSelfHosted) &&
    (isRenewalDue(credentials[each], kubeadm, nodeStops) ||
      (each === 'etcd' ? hasStalePeerUrl : each === 'kube-apiserver' && reissue));
  return {
    reissue,
    next: mapComponents(live, (manifest, each) => changed[each] ?? (renews(each) ? manifest : undefined)),
  };
}

const configurationOn = ({ name, live }: InspectedNode, configuration: ClusterConfiguration, hop: Hop) =>
  configurationForHop(configuration, hop, live.etcd ? peerFlagsOf(live.etcd, name) : {});

/** The same configuration at a hop's version, with the etcd tag that goes with it. */
const configurationAt = (configuration: ClusterConfiguration, { pathVersions }: UpgradePathFacts, { to }: Hop) =>
  withEtcdTag(
    { ...configuration, kubernetesVersion: to },
    pathVersions.find(({ version }) => version === to)?.storedTag,
  );

/**
 * Renders the later hops on one node, so that their blockers are found now. Each hop is planned in full before it
 * starts.
 */
async function previewLaterHops(
  hosts: Hosts,
  facts: UpgradePathFacts,
  target: ClusterConfiguration,
  node: RenderedNode,
) {
  const previews: HopPreview[] = [];
  let live = node.rendered;
  for (const { hop, sources } of facts.hops.slice(1)) {
    const configuration = configurationAt(target, facts, hop);
    const { rendered: all, ...rest } = await renderOn(hosts, facts, node, configurationOn(node, configuration, hop), {
      patches: node.patches,
      aside: hop.renderedBy ?? hop.to,
    });
    const rendered = limitToHop(hop, live, all);
    const next = changedManifests(live, rendered);
    previews.push({ ...node, ...rest, hop, sources, target: configuration, live, rendered, next });
    live = rendered;
  }
  return previews;
}

/** A renewal restarts each component that has a certificate from before the request. */
function renewedOn({ live, certificates }: InspectedNode, { kubeadm, requestedAt }: UpgradePathFacts) {
  return mapComponents(live, (manifest, each) => {
    const usesCertificates = each !== 'etcd' || !usesPlainHttp(manifest);
    return usesCertificates && isOlderThan(Date.parse(requestedAt), certificates.credentials[each], kubeadm)
      ? manifest
      : undefined;
  });
}

/** A control-plane node in a hop that keeps every manifest as it is, hand edits and all. */
async function withLiveManifests(
  hosts: Hosts,
  facts: UpgradePathFacts,
  node: InspectedNode,
  { kind }: Hop,
): Promise<RenderedNode> {
  const { live } = node;
  // This stages the kubeadm that renews the certificates, with its configuration.
  if (kind === 'certificates') await renderOn(hosts, facts, node, withUsableSans(facts.kubeadm));
  const next = kind === 'certificates' ? renewedOn(node, facts) : mapComponents(live, () => undefined);
  const edited = mapComponents(live, () => ({ edits: [], pending: [] }));
  return { ...node, rendered: live, next, edited, patches: [], images: [], etcdObjection: '' };
}

export async function renderManifests(hosts: Hosts, facts: UpgradePathFacts, stamp: string): Promise<ManifestFacts> {
  const [first] = facts.hops;
  if (!first) throw new Error('An upgrade path has at least one hop.');
  const { hop, sources } = first;
  const common = { ...facts, hop, hopSources: sources, kubelets: kubeletsOf(facts, stamp) };
  if (!coversControlPlane(facts.intent)) {
    const controlPlane = await onEachNode(facts.controlPlane, (node) => withLiveManifests(hosts, facts, node, hop));
    return { ...common, target: facts.kubeadm, controlPlane, laterHops: [] };
  }
  const asked = configurationAt(requestedConfiguration(facts), facts, hop);
  const compared = await onEachNode(facts.controlPlane, async (node) => {
    const [{ current, whyNotCompared }, unedited] = await awaitAll([
      renderCurrent(hosts, facts, node),
      renderOn(hosts, facts, node, configurationOn(node, asked, hop)),
    ]);
    const withoutEdits = limitToHop(hop, node.live, unedited.rendered);
    const edited = manifestEdits(facts, node.name, node.live, current, withoutEdits);
    return { ...node, withoutEdits, whyNotCompared, edited };
  });
  const { target, patches } = keepManifestEdits(asked, compared, stamp);
  const controlPlane = await onEachNode(compared, async (node) => {
    const nodePatches = patches[compared.indexOf(node)] ?? [];
    // If no edit is kept, this is the same command as above, and its stored answer is reused.
    const final = await renderOn(hosts, facts, node, configurationOn(node, target, hop), { patches: nodePatches });
    const rendered = limitToHop(hop, node.live, final.rendered);
    return { ...node, ...final, rendered, patches: nodePatches, ...nextOf(node, rendered, facts, hop) };
  });
  // The node that gets the rehearsal's copy of the data may need the manifests of a later hop.
  const [follower] = followersFirst(controlPlane, ({ member }) => member?.id === facts.etcd?.leader);
  return {
    ...common,
    target,
    controlPlane,
    laterHops: follower ? await previewLaterHops(hosts, facts, target, follower) : [],
  };
}
