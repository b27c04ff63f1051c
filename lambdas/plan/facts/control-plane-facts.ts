import { DeadEnd, finding, some } from '../../../core/api/findings.ts';
import type { Component } from '../../../core/kubeadm/components.ts';
import { byComponent, KUBERNETES, mapComponents } from '../../../core/kubeadm/components.ts';
import { isPlain, withTls } from '../../../core/kubeadm/etcd-tls.ts';
import type { ClusterConfiguration, NodeFacts } from '../../../core/kubeadm/kubeadm-config.ts';
import { etcdHttpUrlsOf, readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { daemonSetOf, readTemplate } from '../../../core/kubeadm/self-hosting.ts';
import type { Running } from '../../../core/policy/skew.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { messageOf, StepFailed } from '../../../core/run/errors.ts';
import { onEach, together } from '../../../core/together.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import { networkBalancingOf } from '../../clients/load-balancing/attributes.ts';
import { observeEtcd, observeExternalEtcd } from '../../clients/run-command/etcd.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { etcdIdentityOf } from '../../control-plane/membership.ts';
import type { BoundNode, Survey } from './cluster-facts.ts';
import type { Examined } from './host-facts.ts';

/** A component's static pod or its DaemonSet's. A control plane has only the one kind or only the other. */
function liveOf({ daemonSets, cluster }: Survey, node: BoundNode, component: Component, text: string | null) {
  const file = `/etc/kubernetes/manifests/${component}.yaml on ${node.name}`;
  const set = daemonSets.get(component);
  if (component !== 'etcd' && daemonSets.size > 0 && (!set || text !== null)) {
    const message = `${some([...daemonSets.keys()].map(daemonSetOf))} would make it self-hosted, but ${text === null ? `there is no ${daemonSetOf(component)}` : `there is ${file}`}.`;
    const remedy = text?.includes('replank/stand-in')
      ? "That is a stand-in of replank's. Remove it once the DaemonSet's pod can start."
      : 'Make all three components static pods, or all three DaemonSets.';
    throw new DeadEnd(finding('control-plane-mixed', cluster, message, remedy));
  }
  if (set) return readTemplate(set.template, node.addresses[0] ?? '');
  if (text === null)
    throw new StepFailed(
      `${file} is missing${component === 'etcd' ? ', and kubeadm-config names no external etcd' : ''}.`,
    );
  try {
    return readManifest(text);
  } catch (error) {
    throw new StepFailed(`${file} is no pod: ${messageOf(error).split('\n')[0]}`);
  }
}

async function inspectNode(hosts: Hosts, survey: Survey, node: BoundNode, kubeadm: ClusterConfiguration) {
  const [{ manifests, criSocket, ...seen }, certificates, deprecations, externalEtcd] = await together([
    hosts.run(node.host, 'inspect', {}),
    hosts.run(node.host, 'read-certificates', { PKI: kubeadm.certificatesDir }),
    hosts.run(node.host, 'read-deprecations', {}),
    kubeadm.etcd.external && observeExternalEtcd(hosts, node.host, etcdHttpUrlsOf(kubeadm)),
  ]);
  const live = mapComponents<string | null, Manifest>(
    { ...manifests, ...(externalEtcd && { etcd: undefined }) },
    (text, component) => liveOf(survey, node, component, text),
  );
  const { flags } = live['kube-apiserver'];
  const facts: NodeFacts = {
    name: node.name,
    advertiseAddress: flags.get('advertise-address') ?? node.addresses[0] ?? '',
    bindPort: Number(flags.get('secure-port') ?? 6443),
    criSocket,
  };
  const etcdUrl = live.etcd && etcdIdentityOf(live.etcd, node.name).url;
  const manifestBytes = byComponent((component) => Buffer.byteLength(manifests[component] ?? ''));
  return { ...node, ...seen, live, manifestBytes, facts, etcdUrl, externalEtcd, certificates, deprecations };
}

/** The survey, and what the control-plane nodes say of themselves. */
export async function inspect(hosts: Hosts, survey: Survey, isCommitting: boolean) {
  const kubeadm = readConfiguration(survey.configuration);
  const [first] = survey.controlPlane;
  if (!first) throw new StepFailed('No Node has the label node-role.kubernetes.io/control-plane.');
  const etcdAt = (urls: string[]) =>
    urls.length > 0 ? observeEtcd(hosts, first.host, kubeadm.certificatesDir, urls) : undefined;
  // The members are nearly always where kubeadm puts them, so they are asked before the manifests say.
  const usual = kubeadm.etcd.external ? [] : survey.controlPlane.map(({ addresses }) => `https://${addresses[0]}:2379`);
  const [inspected, guessed] = await together([
    onEach(survey.controlPlane, (node) => inspectNode(hosts, survey, node, kubeadm)),
    etcdAt(usual),
  ]);
  const urls = inspected.flatMap(({ etcdUrl }) => etcdUrl ?? []);
  const etcd = String(urls) === String(usual) ? guessed : await etcdAt(urls);
  const controlPlane = inspected.map((node) => ({
    ...node,
    member: etcd?.members.find(({ id }) => id === etcd.memberAt(node.etcdUrl ?? '')),
  }));
  const movesToTls = inspected.some(({ live }) => live.etcd && isPlain(live.etcd)) || withTls(kubeadm) !== kubeadm;
  // A control-plane group may also be attached to target groups of other services, on other ports.
  const ports = inspected.map(({ facts }) => facts.bindPort);
  const attached = survey.targets.flatMap(({ group, port = 0 }) => (ports.includes(port) ? group : []));
  const apiTargetGroups = [...new Set([...survey.settings.targetGroups, ...attached])];
  const balancing = await Promise.all(apiTargetGroups.map(networkBalancingOf));
  return {
    ...survey,
    apiTargetGroups,
    networkBalancing: balancing.filter((each) => each !== undefined),
    kubeadm,
    etcd,
    controlPlane,
    movesToTls,
    isCommitting,
    isSelfHosted: survey.daemonSets.size > 0,
  };
}

export type Inspection = Awaited<ReturnType<typeof inspect>> & Pick<Examined, 'examined' | 'unexamined'>;
export type InspectedNode = Inspection['controlPlane'][number];

/** A node's registrations in the target groups in front of the API servers. */
export const targetsFor = ({ targets, apiTargetGroups }: Inspection, { instance }: { instance: Instance }) =>
  targets.filter(
    ({ id, group }) => apiTargetGroups.includes(group) && (id === instance.id || instance.addresses.includes(id)),
  );

/** Every program of Kubernetes' own version that runs. */
export function runningIn({ controlPlane, nodes, foreign, addons }: Inspection): Running[] {
  const proxy = addons['kube-proxy'];
  return [
    ...controlPlane.flatMap(({ name, live }) =>
      KUBERNETES.map((component) => ({ subject: name, component, version: tagOf(live[component].image) })),
    ),
    ...[...nodes, ...foreign].map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
    ...(proxy ? [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }] : []),
  ];
}
