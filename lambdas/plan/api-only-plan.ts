/** The part of a plan that needs nothing but read access to the Kubernetes API. It writes nothing, and reaches no node. */

import { partition } from 'es-toolkit';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { applyOverrides, capFindings, type Finding } from '../../core/api/findings.ts';
import type { Intent } from '../../core/api/intent.ts';
import { notRehearsed, Plan } from '../../core/api/plan.ts';
import { COMPONENTS, KUBERNETES_COMPONENTS } from '../../core/kubeadm/components.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { recognisedAddons } from '../../core/policy/addon-support.ts';
import { maskText } from '../../core/policy/masking.ts';
import { checkTarget, checkVersionSkew, firstHopOf, type RunningComponent } from '../../core/policy/skew.ts';
import { sameVersion, tagOf } from '../../core/policy/version.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { runningOn } from '../clients/kubernetes/control-plane.ts';
import { isManaged } from '../clients/kubernetes/nodes.ts';
import { API_CHECKS } from './checks/api-checks.ts';
import { unhealthyComponent } from './checks/control-plane.ts';
import { notReadyNode } from './checks/nodes.ts';
import { checkRemovedApis } from './checks/removed-apis.ts';
import { type ApiFacts, gatherApiFacts } from './facts/api-facts.ts';
import { evictedFrom, type RequestFacts } from './facts/cluster-facts.ts';

const NEEDS_NODES = [
  "The rehearsal: whether the target's components start, and can read the stored objects.",
  'Hand edits of manifests and kubelet configurations that the upgrade would lose.',
  'Flags and feature gates that the target rejects.',
  "etcd's members, alarms and size, and its version at the target.",
  "The target's images, binaries and packages, and its CoreDNS.",
  "Certificates' expiry.",
  "The nodes' disks, clocks, file systems and cgroups.",
];
const NEEDS_AWS =
  'Instances, Auto Scaling groups, launch templates, AMIs and target groups, which only a deployment sees.';

/** Each static pod of the control plane has a Ready mirror pod. */
function* checkMirrorPods({ nodes, mirrorOf, daemonSets }: RequestFacts, hasStackedEtcd: boolean): Iterable<Finding> {
  const expected = (hasStackedEtcd ? COMPONENTS : KUBERNETES_COMPONENTS).filter((each) => !daemonSets.has(each));
  for (const { name } of nodes.filter(({ isControlPlane }) => isControlPlane))
    for (const component of expected) if (!mirrorOf(name, component)?.ready) yield unhealthyComponent(name, component);
}

function factsFor(
  cluster: string,
  intent: Intent,
  to: string,
  settings: ClusterSettings,
  { allNodes, pods, ...fromApi }: ApiFacts,
): RequestFacts {
  const [managed, foreign] = partition(allNodes, isManaged);
  const nodes = managed.map((node) => ({
    ...node,
    replaced: false,
    needsUpgrade: intent.to !== undefined && !sameVersion(node.kubelet, to),
  }));
  const evicted = evictedFrom(new Set(nodes.flatMap(({ name, needsUpgrade }) => (needsUpgrade ? name : []))), pods);
  return { ...fromApi, cluster, to, intent, settings, nodes, foreign, evicted };
}

/** `intent.to` must be a full version, since only a node could ask the source of binaries for a minor's newest patch. */
export async function planFromApi(api: Api, cluster: string, intent: Intent, settings: ClusterSettings) {
  const [fromApi, metrics] = await Promise.all([gatherApiFacts(api, settings), api.readMetrics()]);
  const kubeadm = readConfiguration(fromApi.configuration);
  const to = intent.to ?? kubeadm.kubernetesVersion;
  const facts = factsFor(cluster, intent, to, settings, fromApi);
  const { nodes, foreign, addons, podImages } = facts;
  const { controlPlane, etcd, kubelets } = runningOn(nodes, facts.mirrorOf);
  const proxy = addons['kube-proxy'];
  const proxies = proxy ? [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }] : [];
  const upgraded = [
    ...controlPlane,
    ...kubelets,
    ...(proxy?.otherManager ? [] : proxies),
    { subject: 'cluster', component: 'kubeadm-config', version: kubeadm.kubernetesVersion },
  ];
  const series = metrics?.match(/^apiserver_requested_deprecated_apis\{.*/gm) ?? [];
  const notUpgraded = [...runningOn(foreign, facts.mirrorOf).kubelets, ...(proxy?.otherManager ? proxies : [])];
  const firstHop = firstHopOf(controlPlane, to);
  const findings = [
    ...nodes.flatMap(({ name, ready }) => (ready ? [] : notReadyNode(name))),
    ...checkMirrorPods(facts, !kubeadm.etcd.external),
    ...(intent.to
      ? [
          ...checkTarget(to, upgraded, firstHop),
          ...checkVersionSkew(firstHop, upgraded),
          ...checkVersionSkew(to, notUpgraded),
        ]
      : []),
    ...API_CHECKS.flatMap((check) => [...check(facts)]),
    ...checkRemovedApis({ controlPlane: [{ name: new URL(api.server).host, deprecations: { series } }], to }),
  ];

  const versionsOf = (running: RunningComponent[], target?: string) =>
    running.map(({ subject, component, version: current }) => ({
      component,
      node: subject === 'cluster' ? undefined : subject,
      current,
      target: target ?? current,
    }));
  const plan = Plan.parse({
    findings: capFindings(applyOverrides(findings, intent.override)).map((each) => ({
      ...each,
      message: maskText(each.message),
    })),
    changes: upgraded
      .filter(({ version }) => intent.to && !sameVersion(version, to))
      .map(({ subject, component, version: from }) => {
        const method = component === 'kubelet' ? 'in-place' : subject === 'cluster' ? 'update' : 'swap';
        return { subject, component, from, to, method };
      }),
    versions: [...versionsOf(upgraded, intent.to), ...versionsOf([...etcd, ...notUpgraded])],
    addons: recognisedAddons(
      podImages,
      nodes.map(({ runtime }) => runtime),
      to,
    ),
    rehearsal: notRehearsed('A rehearsal needs the nodes.'),
    unchecked: [
      ...NEEDS_NODES,
      metrics === undefined
        ? 'Calls to removed APIs, since the credential may not read /metrics.'
        : 'Calls to removed APIs that went to another API server than the one which answered, or came before its last start.',
      NEEDS_AWS,
    ],
  });
  return { to, plan };
}
