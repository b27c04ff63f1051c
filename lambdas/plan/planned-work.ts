import { isIP } from 'node:net';
import { type Addon, COMPONENTS, entriesOf, entryOf, mapComponents } from '../../core/kubeadm/components.ts';
import { isPlain } from '../../core/kubeadm/etcd-tls.ts';
import { asPatchFiles } from '../../core/kubeadm/keep-edits.ts';
import {
  configFileFor,
  etcdHttpUrlsOf,
  hostOf,
  isSameConfiguration,
  retarget,
  withoutAddons,
  withoutFlags,
} from '../../core/kubeadm/kubeadm-config.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import { asTemplate } from '../../core/kubeadm/self-hosting.ts';
import { tagOf } from '../../core/policy/version.ts';
import { route } from '../../core/procedures/route.ts';
import { type ControlPlaneNode, type NodeRecord, type RecordOf, swapKey } from '../../core/run/records.ts';
import type { Group } from '../clients/ec2/groups.ts';
import { CORDONED_BY, CRI_SOCKET } from '../clients/kubernetes/nodes.ts';
import { etcdIdentityOf } from '../control-plane/membership.ts';
import { addonImages } from './facts/addon-images.ts';
import { targetsFor } from './facts/control-plane-facts.ts';
import { successionsOf } from './facts/control-plane-replacements.ts';
import { gist, type Inheritance } from './facts/earlier-attempt.ts';
import { filesToBring } from './facts/new-files.ts';
import type { Rendering } from './facts/rendered-manifests.ts';
import { restoreImageOf } from './facts/restore-image.ts';
import { routingOf } from './hop-steps.ts';

/** A member that an earlier attempt has moved to TLS still has that attempt's way back. */
function memberRecord(node: Rendering['controlPlane'][number], earlier: ControlPlaneNode[]) {
  const { name, instance, live, next, member } = node;
  if (!live.etcd) return undefined;
  const [now, after] = [etcdIdentityOf(live.etcd, name), etcdIdentityOf(next.etcd ?? live.etcd, name)];
  const listed = member?.peerUrls?.[0] ?? now.peerUrl;
  const kept = earlier.find(({ instanceId }) => instanceId === instance.id)?.controlPlane.etcd;
  const moves = isPlain(live.etcd) || listed.startsWith('http:');
  const securing = moves && next.etcd ? { url: after.url, forward: after.peerUrl, back: listed } : undefined;
  return {
    ...now,
    memberId: member?.id ?? '',
    restoreImage: restoreImageOf(node) ?? kept?.restoreImage,
    securing,
    ...(kept?.securing && kept),
  };
}

/** Each DaemonSet's template as it is and as it will be. kubeadm runs on the node that is first by instance id. */
function templatesOf({ controlPlane, daemonSets }: Rendering): [string, RecordOf<'template'>][] {
  const [node] = controlPlane.toSorted((a, b) => (a.instance.id < b.instance.id ? -1 : 1));
  return [...daemonSets].flatMap(([component, { template }]): [string, RecordOf<'template'>][] => {
    if (!node) return [];
    const { advertiseAddress: address, bindPort } = node.facts;
    const endpoint =
      component === 'kube-apiserver' ? `${isIP(address) === 6 ? `[${address}]` : address}:${bindPort}` : undefined;
    const next = node.next[component];
    const live: [string, RecordOf<'template'>] = [entryOf(node.live, component).digest, { json: template }];
    return next ? [live, [next.digest, { json: asTemplate(next, endpoint) }]] : [live];
  });
}

function controlPlaneRecord(
  rendering: Rendering,
  node: Rendering['controlPlane'][number],
  upgraded: Addon[],
  { manifests: carried, earlier }: Inheritance,
) {
  const pulled = retarget(rendering.target, rendering.hop.to, tagOf((node.next.etcd ?? node.live.etcd)?.image ?? ''));
  const unused = { dns: !upgraded.includes('coredns'), proxy: !upgraded.includes('kube-proxy') };
  return {
    manifests: mapComponents(node.live, (live, component) => {
      const next = node.next[component];
      return (
        carried.get(swapKey(node.instance.id, component)) ?? {
          before: gist(live),
          after: next && gist(next),
        }
      );
    }),
    etcd: memberRecord(node, earlier),
    selfHosted: rendering.isSelfHosted || undefined,
    criSocket: node.facts.criSocket,
    reissue: node.reissue && true,
    targets:
      rendering.controlPlane.length > 1 || successionsOf(rendering)
        ? targetsFor(rendering, node).map(({ state: _, ...target }) => target)
        : [],
    imagesConfig: configFileFor(node.facts, withoutFlags(withoutAddons(pulled, unused))),
  };
}

/**
 * The processes that could terminate an undrained node because of the upgrade. Workers keep their EC2 health checks,
 * which an upgrade does not trip. A control-plane node has an etcd disk to lose, so it keeps none.
 */
function hazardsOf({ name, checksInstancesOnly }: Group, { controlPlane }: Rendering) {
  const keepsHealthChecks = checksInstancesOnly && !controlPlane.some(({ instance }) => instance.group === name);
  return ['AZRebalance', 'InstanceRefresh', ...(keepsHealthChecks ? [] : ['HealthCheck', 'ReplaceUnhealthy'])];
}

/** What is to be done, as records and steps for the stages. */
export function workFor(rendering: Rendering, carried: Inheritance, resumed: boolean, openPools: string[]) {
  const { hop, kubeadm, target, controlPlane, kubelets, hopSources: sources, webhooks, dead } = rendering;
  const addons = hop.kind === 'version' ? addonImages(rendering) : [];
  const upgraded = addons.flatMap((each) => (each.from === each.to ? [] : each.addon));
  const examined = new Map(kubelets.map((node) => [node.uid, node]));

  // A worker that is replaced needs no record: the pool's loop finds it in the cluster.
  const recorded = rendering.nodes.filter(
    ({ isControlPlane, replaced, annotations }) => isControlPlane || !replaced || CORDONED_BY in annotations,
  );
  const nodes = recorded.map(
    ({ name, uid, createdAt, kubelet, pool, instance, annotations, addresses }): NodeRecord => {
      const served = controlPlane.find((node) => node.uid === uid);
      const { patches = [], liveConfig, criSocket } = examined.get(uid) ?? {};
      return {
        name,
        uid,
        createdAt,
        kubelet,
        pool,
        instanceId: instance.id,
        cordoned: CORDONED_BY in annotations,
        criSocket: annotations[CRI_SOCKET] ?? criSocket,
        addresses: served && addresses,
        patchFiles: asPatchFiles([...(served?.patches ?? []), ...patches]) || undefined,
        kubeletConfigDigest: liveConfig ? digestOf(liveConfig) : undefined,
        controlPlane: served && controlPlaneRecord(rendering, served, upgraded, carried),
      };
    },
  );
  nodes.push(
    ...dead.map(({ name, uid, createdAt, kubelet, addresses, instance }) => ({
      name,
      uid,
      createdAt,
      kubelet,
      addresses,
      instanceId: instance?.id ?? uid,
    })),
  );
  const [first] = controlPlane;
  const named = kubeadm.controlPlaneEndpoint ?? first?.facts.advertiseAddress ?? '';
  const bindPort = first?.facts.bindPort ?? 6443;
  const cluster: RecordOf<'cluster'> = {
    sources: Object.fromEntries(
      sources.map(({ name, groupName: group, ami, version, replacesOthers }) => [
        name,
        { group, ami, version, replacesOthers },
      ]),
    ),
    joining: {
      endpoint: /:\d+$/.test(named) ? named : `${named}:${bindPort}`,
      bindPort,
      viaHostsFile: !isIP(hostOf(named)) && controlPlane.some(({ hostNames }) => hostNames.includes(hostOf(named))),
      files: filesToBring(first ? entriesOf(first.rendered).map(([, manifest]) => manifest) : []),
    },
    controlPlane: controlPlane.map(({ instance }) => instance.id).sort(),
    certificatesDir: kubeadm.certificatesDir,
    etcdHttpUrls: etcdHttpUrlsOf(kubeadm),
    configDigest: digestOf(rendering.configuration ?? ''),
    addons: Object.fromEntries(addons.map((each) => [each.addon, each.to])),
    webhookBackends: [
      ...new Set(webhooks.flatMap(({ service, nodes: ready }) => (service && ready?.length ? service : []))),
    ],
    pulls: {
      controlPlane: [
        ...new Set([
          ...controlPlane.flatMap(({ next }) => COMPONENTS.flatMap((each) => next[each]?.image ?? [])),
          ...addons.flatMap(({ from, to }) => (from === to ? [] : to)),
        ]),
      ],
      workers: addons.flatMap(({ addon, from, to }) => (addon === 'kube-proxy' && from !== to ? to : [])),
    },
    hazards: Object.fromEntries(rendering.groups.map((group) => [group.name, hazardsOf(group, rendering)])),
    controlPlaneGroups: [...new Set(controlPlane.flatMap(({ instance }) => instance.group ?? []))],
  };
  const steps = route({
    ...routingOf(rendering, hop, sources, openPools),
    nodes,
    resumed,
    addons: upgraded,
    successions: successionsOf(rendering),
    configurationChanges:
      !isSameConfiguration(kubeadm, target) || controlPlane.some(({ patches }) => patches.length > 0),
  });
  return { nodes, cluster, steps, templates: templatesOf(rendering) };
}

export type Work = ReturnType<typeof workFor>;
