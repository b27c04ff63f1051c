/** The records that describe a cluster as it is now. An upgrade's plan adds to them what is to change. */

import { isIP } from 'node:net';
import { uniq } from 'es-toolkit';
import { mapComponents } from '../../core/kubeadm/components.ts';
import { configFileFor, etcdHttpUrlsOf, hostOf, withoutFlags } from '../../core/kubeadm/kubeadm-config.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import type { ControlPlaneNode, NodeRecord, RecordOf } from '../../core/run/records.ts';
import type { Group } from '../clients/ec2/groups.ts';
import { CORDONED_BY, CRI_SOCKET } from '../clients/kubernetes/nodes.ts';
import { knownKeyOf } from '../clients/run-command/channel.ts';
import { etcdIdentityOf } from '../control-plane/membership.ts';
import type { ClusterNode } from './facts/cluster-facts.ts';
import { type ControlPlaneFacts, type InspectedNode, targetsFor } from './facts/control-plane-facts.ts';
import { manifestReference } from './facts/earlier-attempt.ts';
import { endpointOf } from './facts/forwarding-tests.ts';

export function nodeRecordOf({ name, uid, createdAt, kubelet, pool, instance, annotations }: ClusterNode): NodeRecord {
  const [cordoned, criSocket] = [CORDONED_BY in annotations, annotations[CRI_SOCKET]];
  return { name, uid, createdAt, kubelet, pool, instanceId: instance.id, cordoned, criSocket };
}

/** A sole API server stays in its load balancer, so its record lists no targets unless the node is replaced. */
export function controlPlaneNodeRecordOf(
  facts: ControlPlaneFacts,
  node: InspectedNode,
  isReplaced = false,
): ControlPlaneNode {
  const { name, addresses, live, member, nodeConfig } = node;
  const targets = facts.controlPlane.length > 1 || isReplaced ? targetsFor(facts, node) : [];
  return {
    ...nodeRecordOf(node),
    addresses,
    publicKey: knownKeyOf(node.host),
    controlPlane: {
      manifests: mapComponents(live, (manifest) => ({ before: manifestReference(manifest) })),
      etcd: live.etcd && { ...etcdIdentityOf(live.etcd, name), memberId: member?.id ?? '' },
      selfHosted: facts.isSelfHosted || undefined,
      criSocket: nodeConfig.criSocket,
      targets: targets.map(({ state: _, ...target }) => target),
      endpoint: endpointOf(node),
      imagesConfig: configFileFor(nodeConfig, withoutFlags(facts.kubeadm)),
    },
  };
}

/**
 * The Auto Scaling processes that could terminate an undrained node because of the upgrade. A worker group keeps its
 * EC2 health checks, which an upgrade does not fail. A control-plane group keeps none, since a termination would lose
 * etcd's disk.
 */
function processesToSuspend({ name, hasOnlyEc2HealthChecks }: Group, { controlPlane }: ControlPlaneFacts) {
  const keepsHealthChecks = hasOnlyEc2HealthChecks && !controlPlane.some(({ instance }) => instance.group === name);
  return ['AZRebalance', 'InstanceRefresh', ...(keepsHealthChecks ? [] : ['HealthCheck', 'ReplaceUnhealthy'])];
}

export function clusterRecordOf(facts: ControlPlaneFacts): RecordOf<'cluster'> {
  const { kubeadm, controlPlane, webhooks } = facts;
  const [first] = controlPlane;
  const named = kubeadm.controlPlaneEndpoint ?? first?.nodeConfig.advertiseAddress ?? '';
  const bindPort = first?.nodeConfig.bindPort ?? 6443;
  return {
    controlPlane: controlPlane.map(({ instance }) => instance.id).sort(),
    controlPlaneGroups: uniq(controlPlane.flatMap(({ instance }) => instance.group ?? [])),
    hazards: Object.fromEntries(facts.groups.map((group) => [group.name, processesToSuspend(group, facts)])),
    certificatesDir: kubeadm.certificatesDir,
    etcdHttpUrls: etcdHttpUrlsOf(kubeadm),
    configDigest: digestOf(facts.configuration ?? ''),
    joining: {
      endpoint: /:\d+$/.test(named) ? named : `${named}:${bindPort}`,
      bindPort,
      viaHostsFile: !isIP(hostOf(named)) && controlPlane.some(({ hostNames }) => hostNames.includes(hostOf(named))),
      files: [],
    },
    webhookBackends: uniq(webhooks.flatMap(({ service, nodes }) => (service && nodes?.length ? service : []))),
    sources: {},
    addons: {},
    pulls: { controlPlane: [], workers: [] },
  };
}
