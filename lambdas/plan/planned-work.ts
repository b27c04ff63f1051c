import { isIP } from 'node:net';
import { uniq } from 'es-toolkit';
import { CONTROL_PLANE } from '../../core/api/pool.ts';
import { coversNode } from '../../core/api/scope.ts';
import { groupBy } from '../../core/grouping.ts';
import { type Addon, COMPONENTS, entriesOf, entryOf, mapComponents } from '../../core/kubeadm/components.ts';
import { usesPlainHttp } from '../../core/kubeadm/etcd-tls.ts';
import { asPatchFiles } from '../../core/kubeadm/keep-edits.ts';
import {
  configFileFor,
  isSameConfiguration,
  retarget,
  withoutAddons,
  withoutFlags,
} from '../../core/kubeadm/kubeadm-config.ts';
import { changesKubeletConfigMap, mayRestartStaticPods } from '../../core/kubeadm/kubelet-change.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import { asTemplate } from '../../core/kubeadm/self-hosting.ts';
import { minorsBetween, sameVersion, tagOf } from '../../core/policy/version.ts';
import type { OwedHooks } from '../../core/procedures/owed-hooks.ts';
import { stepsOfHop } from '../../core/procedures/procedures.ts';
import type { Step } from '../../core/procedures/steps.ts';
import type { PoolRollout } from '../../core/run/pool-rollout.ts';
import { type ControlPlaneNode, type NodeRecord, type RecordOf, swapKey } from '../../core/run/records.ts';
import { CORDONED_BY } from '../clients/kubernetes/nodes.ts';
import { etcdIdentityOf } from '../control-plane/membership.ts';
import { addonImages } from './facts/addon-images.ts';
import { replacementsOf } from './facts/control-plane-replacements.ts';
import { type EarlierAttempt, manifestReference } from './facts/earlier-attempt.ts';
import type { PlanFacts } from './facts/flag-probes.ts';
import { canForward } from './facts/forwarding-tests.ts';
import { requiredFiles } from './facts/new-files.ts';
import type { ManifestFacts, RenderedNode } from './facts/rendered-manifests.ts';
import { restoreImageOf } from './facts/restore-image.ts';
import { procedureInputOf } from './hop-steps.ts';
import { clusterRecordOf, controlPlaneNodeRecordOf, nodeRecordOf } from './present-records.ts';

/** The steps of a hop, and the records that the stages read to carry them out. */
export interface PlannedWork {
  steps: Step[];
  nodes: NodeRecord[];
  cluster: RecordOf<'cluster'>;
  poolNodes: RecordOf<'pool-nodes'>[];
  /** The pod templates of a self-hosted control plane. */
  templates: { digest: string; json: string }[];
}

/** If an earlier attempt migrated the member to TLS, that attempt's record is kept, since a rollback needs its old peer URL. */
function etcdMemberRecord(node: RenderedNode, earlier: ControlPlaneNode[]) {
  const { name, instance, live, next, member } = node;
  if (!live.etcd) return undefined;
  const [now, after] = [etcdIdentityOf(live.etcd, name), etcdIdentityOf(next.etcd ?? live.etcd, name)];
  const listed = member?.peerUrls?.[0] ?? now.peerUrl;
  const kept = earlier.find(({ instanceId }) => instanceId === instance.id)?.controlPlane.etcd;
  const moves = usesPlainHttp(live.etcd) || listed.startsWith('http:');
  const securing = moves && next.etcd ? { url: after.url, forward: after.peerUrl, back: listed } : undefined;
  return {
    ...now,
    memberId: member?.id ?? '',
    restoreImage: restoreImageOf(node) ?? kept?.restoreImage,
    securing,
    ...(kept?.securing && kept),
  };
}

/**
 * Each DaemonSet's present and next pod template. The next is the one rendered on the node with the lowest instance id.
 */
function templatesOf({ controlPlane, daemonSets }: ManifestFacts) {
  const [node] = controlPlane.toSorted((a, b) => (a.instance.id < b.instance.id ? -1 : 1));
  if (!node) return [];
  return [...daemonSets].flatMap(([component, { template }]) => {
    const { advertiseAddress: address, bindPort } = node.nodeConfig;
    const endpoint =
      component === 'kube-apiserver' ? `${isIP(address) === 6 ? `[${address}]` : address}:${bindPort}` : undefined;
    const next = node.next[component];
    const live = { digest: entryOf(node.live, component).digest, json: template };
    return next ? [live, { digest: next.digest, json: asTemplate(next, endpoint) }] : [live];
  });
}

/** Only a kubelet of another minor hashes the same manifests differently. A rollback also undoes an earlier attempt's change. */
function keepsStaticPods({ hop, intent }: PlanFacts, { kubelet, instance }: RenderedNode, restarted: string[]) {
  const hasRestarted = restarted.includes(instance.id);
  return minorsBetween(kubelet, hop.to) === 0 && !mayRestartStaticPods(intent.configuration?.kubelet) && !hasRestarted;
}

function withPlannedChanges(
  facts: PlanFacts,
  node: RenderedNode,
  upgraded: Addon[],
  { manifests: swapped, earlier, restartedWithKubelet }: EarlierAttempt,
): ControlPlaneNode {
  const present = controlPlaneNodeRecordOf(facts, node, replacementsOf(facts) !== undefined);
  const pulled = retarget(facts.target, facts.hop.to, tagOf((node.next.etcd ?? node.live.etcd)?.image ?? ''));
  const unused = { dns: !upgraded.includes('coredns'), proxy: !upgraded.includes('kube-proxy') };
  const controlPlane = {
    ...present.controlPlane,
    manifests: mapComponents(present.controlPlane.manifests, ({ before }, component) => {
      const next = node.next[component];
      return swapped.get(swapKey(node.instance.id, component)) ?? { before, after: next && manifestReference(next) };
    }),
    etcd: etcdMemberRecord(node, earlier),
    reissue: node.reissue && true,
    canForward: canForward(facts, node) || undefined,
    keepsStaticPods: keepsStaticPods(facts, node, restartedWithKubelet) || undefined,
    imagesConfig: configFileFor(node.nodeConfig, withoutFlags(withoutAddons(pulled, unused))),
  };
  return { ...present, controlPlane };
}

/**
 * Lists the nodes that are due, unless the hop gives the API servers a new version and a kubelet's version shows whether
 * its node has been changed. A run that is rolled back finds its changed nodes in the same record.
 */
function poolNodesOf({ nodes, controlPlane, hop, intent, hopSources, poolNodes: earlier }: ManifestFacts) {
  const changesVersion = controlPlane.some(({ live }) => !sameVersion(tagOf(live['kube-apiserver'].image), hop.to));
  const showsInVersion = (pool: string) =>
    hop.kind === 'version' &&
    changesVersion &&
    !intent.configuration?.kubelet &&
    !hopSources.some(({ name, decidesPatch, replacesOthers }) => name === pool && (decidesPatch || replacesOthers));
  const byPool = groupBy(hop.rollsNodes ? nodes : [], (node) =>
    coversNode(intent, node) ? [node.pool ?? CONTROL_PLANE] : [],
  );
  return [...byPool].flatMap(([pool, poolNodes]) => {
    const due = poolNodes.flatMap(({ needsUpgrade, instance }) => (needsUpgrade ? instance.id : []));
    const { changed = [] } = (hop.isLast && earlier.find((each) => each.pool === pool)) || {};
    return showsInVersion(pool) || !hop.isLast ? [] : { pool, due, changed };
  });
}

/** What a resumed run has left unfinished. */
interface Leftovers {
  /** The rollouts in which an earlier attempt left nodes half upgraded. */
  openRollouts: PoolRollout[];
  owedHooks: OwedHooks[];
}

/** `leftovers` is absent unless the run has been resumed. */
export function workFor(
  facts: PlanFacts,
  earlierAttempt: EarlierAttempt,
  rehearses: boolean,
  leftovers?: Leftovers,
): PlannedWork {
  const { hop, kubeadm, target, controlPlane, kubelets, hopSources: sources, dead } = facts;
  const addons = hop.kind === 'version' ? addonImages(facts) : [];
  const changedAddons = addons.filter(({ from, to }) => from !== to);
  const upgraded = changedAddons.map(({ addon }) => addon);
  const examined = new Map(kubelets.map((node) => [node.uid, node]));

  // A worker that is replaced needs no record, since the pool rollout finds it in the cluster.
  const recorded = facts.nodes.filter(
    ({ isControlPlane, replaced, annotations }) => isControlPlane || !replaced || CORDONED_BY in annotations,
  );
  const nodes = recorded.map((node): NodeRecord => {
    const rendered = controlPlane.find(({ uid }) => uid === node.uid);
    const record = rendered ? withPlannedChanges(facts, rendered, upgraded, earlierAttempt) : nodeRecordOf(node);
    const { patches = [], liveConfig, criSocket } = examined.get(node.uid) ?? {};
    return {
      ...record,
      criSocket: record.criSocket ?? criSocket,
      patchFiles: asPatchFiles([...(rendered?.patches ?? []), ...patches]) || undefined,
      kubeletConfigDigest: liveConfig ? digestOf(liveConfig) : undefined,
    };
  });
  for (const { name, uid, createdAt, kubelet, addresses, instance } of dead)
    nodes.push({ name, uid, createdAt, kubelet, addresses, instanceId: instance?.id ?? uid });
  const [first] = controlPlane;
  const present = clusterRecordOf(facts);
  const cluster: RecordOf<'cluster'> = {
    ...present,
    sources: Object.fromEntries(
      sources.map(({ name, groupName: group, ami, version, replacesOthers, decidesPatch }) => [
        name,
        { group, ami, version, replacesOthers, decidesPatch },
      ]),
    ),
    joining: {
      ...present.joining,
      files: requiredFiles(first ? entriesOf(first.rendered).map(([, manifest]) => manifest) : []),
    },
    addons: Object.fromEntries(addons.map((each) => [each.addon, each.to])),
    pulls: {
      controlPlane: uniq([
        ...controlPlane.flatMap(({ next }) => COMPONENTS.flatMap((each) => next[each]?.image ?? [])),
        ...changedAddons.map(({ to }) => to),
      ]),
      workers: changedAddons.flatMap(({ addon, to }) => (addon === 'kube-proxy' ? to : [])),
    },
  };
  const { openRollouts = [], owedHooks } = leftovers ?? {};
  const input = procedureInputOf(
    facts,
    hop,
    sources,
    openRollouts.map(({ pool }) => pool),
  );
  const awaitsDrain = openRollouts.some(({ turns }) => turns.some(({ state }) => state === 'draining'));
  const work = {
    ...input,
    nodes,
    owedHooks,
    rehearses,
    resumed: leftovers !== undefined,
    stopsAfterCanary: facts.intent.stopAfter !== undefined,
    noSnapshot: input.noSnapshot || awaitsDrain,
    addons: upgraded,
    controlPlaneReplacements: replacementsOf(facts),
    configurationChanges:
      !isSameConfiguration(kubeadm, target) ||
      controlPlane.some(({ patches }) => patches.length > 0) ||
      changesKubeletConfigMap(facts),
  };
  return {
    nodes,
    cluster,
    steps: stepsOfHop(work, hop.kind),
    poolNodes: poolNodesOf(facts),
    templates: templatesOf(facts),
  };
}
