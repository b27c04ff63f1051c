import { uniq } from 'es-toolkit';
import { FatalFinding, finding, listNames } from '../../../core/api/findings.ts';
import { awaitAll, onEachNode } from '../../../core/await-all.ts';
import {
  byComponent,
  type Component,
  KUBERNETES_COMPONENTS,
  mapComponents,
  type PerComponent,
} from '../../../core/kubeadm/components.ts';
import { usesPlainHttp, withTls, withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import {
  type ClusterConfiguration,
  etcdHttpUrlsOf,
  type KubeadmNodeIdentity,
  readConfiguration,
} from '../../../core/kubeadm/kubeadm-config.ts';
import { type Manifest, readManifest } from '../../../core/kubeadm/manifest.ts';
import { withChange } from '../../../core/kubeadm/reconfiguring.ts';
import { daemonSetOf, readTemplate } from '../../../core/kubeadm/self-hosting.ts';
import type { Member } from '../../../core/policy/quorum.ts';
import type { RunningComponent } from '../../../core/policy/skew.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { messageOf, StepFailed } from '../../../core/run/errors.ts';
import type { ResultOf } from '../../../ssm/operations.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { nlbSettingsOf } from '../../clients/load-balancing/attributes.ts';
import { observeEtcd, observeExternalEtcd } from '../../clients/run-command/etcd.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { etcdIdentityOf } from '../../control-plane/membership.ts';
import type { ClusterFacts, ClusterNode } from './cluster-facts.ts';
import type { HostFacts } from './host-facts.ts';

export type Manifests = PerComponent<Manifest>;

/** A control-plane node, with its answers to `inspect` and the other operations that read its components. */
export interface InspectedNode extends ClusterNode, Omit<ResultOf<'inspect'>, 'manifests' | 'criSocket'> {
  /** The manifests that run now. */
  live: Manifests;
  manifestBytes: Record<Component, number>;
  /** This node's part of kubeadm's configuration. */
  nodeConfig: KubeadmNodeIdentity;
  certificates: ResultOf<'read-certificates'>;
  /** From the API server's metrics: requests for deprecated APIs, and the feature gates that are alpha. */
  deprecations: ResultOf<'read-deprecations'>;
  /** The client URL of the node's etcd member. */
  etcdUrl?: string;
  /** The etcd member that answers at `etcdUrl`. */
  member?: Member;
  /** The servers of an external etcd, as this node reaches them. */
  externalEtcd?: Awaited<ReturnType<typeof observeExternalEtcd>>;
}

/** The hosts' facts, with the control plane's manifests, certificates, etcd and load balancer. */
export interface ControlPlaneFacts extends HostFacts {
  controlPlane: InspectedNode[];
  /** The parsed kubeadm-config ConfigMap. */
  kubeadm: ClusterConfiguration;
  /** Absent if etcd is external. */
  etcd?: Awaited<ReturnType<typeof observeEtcd>>;
  apiTargetGroups: string[];
  /** The attributes of those API target groups that belong to a Network Load Balancer. */
  networkBalancing: NonNullable<Awaited<ReturnType<typeof nlbSettingsOf>>>[];
  /** etcd or kubeadm-config uses plain HTTP, so the run migrates it to TLS. */
  movesToTls: boolean;
  /** `replank commit` has ended the soak of a reversible upgrade. */
  isCommitting: boolean;
  isSelfHosted: boolean;
}

/** A component's static pod manifest, or its DaemonSet's template. A control plane may not mix the two. */
function liveManifestOf(
  { daemonSets, cluster }: ClusterFacts,
  node: ClusterNode,
  component: Component,
  text: string | null,
) {
  const file = `/etc/kubernetes/manifests/${component}.yaml on ${node.name}`;
  const daemonSet = daemonSets.get(component);
  if (component !== 'etcd' && daemonSets.size > 0 && (!daemonSet || text !== null)) {
    const message = `${listNames([...daemonSets.keys()].map(daemonSetOf))} would make the control plane self-hosted, but ${text === null ? `there is no ${daemonSetOf(component)}` : `there is ${file}`}.`;
    const remedy = text?.includes('replank/stand-in')
      ? "That file is a temporary static pod that replank started. Remove it once the DaemonSet's pod can start."
      : 'Make all three components static pods, or all three DaemonSets.';
    throw new FatalFinding(finding('control-plane-mixed', cluster, message, remedy));
  }
  if (daemonSet) return readTemplate(daemonSet.template, node.addresses[0] ?? '');
  if (text === null)
    throw new StepFailed(
      `${file} is missing${component === 'etcd' ? ', and kubeadm-config names no external etcd' : ''}.`,
    );
  try {
    return readManifest(text);
  } catch (error) {
    throw new StepFailed(`${file} is not a valid pod manifest: ${messageOf(error).split('\n')[0]}`);
  }
}

async function inspectNode(
  hosts: Hosts,
  facts: ClusterFacts,
  node: ClusterNode,
  kubeadm: ClusterConfiguration,
): Promise<InspectedNode> {
  const [{ manifests, criSocket, ...seen }, certificates, deprecations, externalEtcd] = await awaitAll([
    hosts.run(node.host, 'inspect', {}),
    hosts.run(node.host, 'read-certificates', { PKI: kubeadm.certificatesDir }),
    hosts.run(node.host, 'read-deprecations', {}),
    kubeadm.etcd.external && observeExternalEtcd(hosts, node.host, etcdHttpUrlsOf(kubeadm)),
  ]);
  const live = mapComponents<string | null, Manifest>(
    { ...manifests, ...(externalEtcd && { etcd: undefined }) },
    (text, component) => liveManifestOf(facts, node, component, text),
  );
  const { flags } = live['kube-apiserver'];
  const nodeConfig: KubeadmNodeIdentity = {
    name: node.name,
    advertiseAddress: flags.get('advertise-address') ?? node.addresses[0] ?? '',
    bindPort: Number(flags.get('secure-port') ?? 6443),
    criSocket,
  };
  const etcdUrl = live.etcd && etcdIdentityOf(live.etcd, node.name).url;
  const manifestBytes = byComponent((component) => Buffer.byteLength(manifests[component] ?? ''));
  return { ...node, ...seen, live, manifestBytes, nodeConfig, etcdUrl, externalEtcd, certificates, deprecations };
}

/** Runs at the same time as gatherHostFacts, so the caller adds that function's fields. */
export async function gatherControlPlaneFacts(
  hosts: Hosts,
  facts: ClusterFacts,
  isCommitting: boolean,
): Promise<Omit<ControlPlaneFacts, 'examined' | 'unexamined' | 'compared'>> {
  const kubeadm = readConfiguration(facts.configuration);
  const [first] = facts.controlPlane;
  if (!first) throw new StepFailed('No Node has the label node-role.kubernetes.io/control-plane.');
  const etcdAt = (urls: string[]) =>
    urls.length > 0 ? observeEtcd(hosts, first.host, kubeadm.certificatesDir, urls) : undefined;
  // etcd nearly always has kubeadm's default URLs, so those are queried while the manifests are still being read.
  const defaultUrls = kubeadm.etcd.external
    ? []
    : facts.controlPlane.map(({ addresses }) => `https://${addresses[0]}:2379`);
  const [inspected, etcdAtDefaultUrls] = await awaitAll([
    onEachNode(facts.controlPlane, (node) => inspectNode(hosts, facts, node, kubeadm)),
    etcdAt(defaultUrls),
  ]);
  const urls = inspected.flatMap(({ etcdUrl }) => etcdUrl ?? []);
  const etcd = String(urls) === String(defaultUrls) ? etcdAtDefaultUrls : await etcdAt(urls);
  const controlPlane = inspected.map((node) => ({
    ...node,
    member: etcd?.members.find(({ id }) => id === etcd.memberAt(node.etcdUrl ?? '')),
  }));
  const movesToTls =
    inspected.some(({ live }) => live.etcd && usesPlainHttp(live.etcd)) || withTls(kubeadm) !== kubeadm;
  // A control-plane group may also be attached to target groups of other services, on other ports.
  const ports = inspected.map(({ nodeConfig }) => nodeConfig.bindPort);
  const attached = facts.targets.flatMap(({ group, port = 0 }) => (ports.includes(port) ? group : []));
  const apiTargetGroups = uniq([...facts.settings.targetGroups, ...attached]);
  const balancing = await Promise.all(apiTargetGroups.map(nlbSettingsOf));
  return {
    ...facts,
    apiTargetGroups,
    networkBalancing: balancing.filter((each) => each !== undefined),
    kubeadm,
    etcd,
    controlPlane,
    movesToTls,
    isCommitting,
    isSelfHosted: facts.daemonSets.size > 0,
  };
}

/** A node's registrations in the target groups in front of the API servers. */
export const targetsFor = ({ targets, apiTargetGroups }: ControlPlaneFacts, { instance }: { instance: Instance }) =>
  targets.filter(
    ({ id, group }) => apiTargetGroups.includes(group) && (id === instance.id || instance.addresses.includes(id)),
  );

/** The Kubernetes version in the tag of a manifest's image, or empty if the tag has none. */
export const kubernetesVersionOf = ({ image }: Manifest) => /v1\.\d+\.\d+/.exec(tagOf(image))?.[0] ?? '';

/** kubeadm-config with the request's changes, and with etcd on TLS. */
export const requestedConfiguration = ({ kubeadm, intent }: ControlPlaneFacts) =>
  withChange(withTls(withUsableSans(kubeadm)), intent.configuration);

/** The running version of each control-plane component, each kubelet and kube-proxy. */
export function runningIn({ controlPlane, nodes, foreign, addons }: ControlPlaneFacts): RunningComponent[] {
  const proxy = addons['kube-proxy'];
  return [
    ...controlPlane.flatMap(({ name, live }) =>
      KUBERNETES_COMPONENTS.map((component) => ({ subject: name, component, version: tagOf(live[component].image) })),
    ),
    ...[...nodes, ...foreign].map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
    ...(proxy ? [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }] : []),
  ];
}
