import type { Member } from '../../../core/policy/quorum.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { NodeUpgrade, PoolRollout } from '../../../core/run/pool-rollout.ts';
import { etcdUrlsOf } from '../../../core/run/records.ts';
import { observeEtcd } from '../../clients/run-command/etcd.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { loadNodesContext, type NodesContext } from '../../nodes/context.ts';
import type { StepContext, StepFunction } from '../../runtime/step.ts';

export interface ReplacementContext extends NodesContext {
  rollout: PoolRollout;
  /** Saves the rollout, if it has changed. */
  save(): Promise<void>;
}

/**
 * Makes a step of a control-plane replacement. The Auto Scaling group's state is stored as a pool rollout with at most
 * one node upgrade. The step's changes to the rollout are saved even if the step throws.
 */
export const replacementStep =
  (work: (context: ReplacementContext, upgrade: NodeUpgrade | undefined) => ReturnType<StepFunction>): StepFunction =>
  async (context: StepContext) => {
    const rollout = await context.records.poolRollout(context.step.pool ?? '');
    let stored = JSON.stringify(rollout);
    const save = async () => {
      if (JSON.stringify(rollout) === stored) return;
      rollout.revision = (await context.records.putPoolRollout(rollout)).revision;
      stored = JSON.stringify(rollout);
    };
    return work({ ...(await loadNodesContext(context, rollout)), rollout, save }, rollout.turns[0]).finally(save);
  };

export async function setControlPlane({ records, cluster }: NodesContext, instanceId: string, isMember: boolean) {
  const others = cluster.controlPlane.filter((id) => id !== instanceId);
  await records.put('cluster', '', { ...cluster, controlPlane: isMember ? [...others, instanceId] : others });
}

export interface DepartingNode {
  name: string;
  instanceId: string;
  addresses: string[];
}

/** A member that has never started has no name, so its peer addresses are compared too. */
export const isMemberOn =
  ({ name, addresses }: DepartingNode) =>
  (member: Member) =>
    member.name === name || addresses.some((address) => member.peers?.includes(address));

/** Reads the control plane's records, and etcd from a node other than `instanceId` if there is one. */
export async function observeFromOtherNode(
  { records, hosts, cluster }: NodesContext,
  instanceId?: string,
  extraUrls: string[] = [],
) {
  const all = await records.controlPlane();
  const others = all.filter((node) => node.instanceId !== instanceId);
  const online = await onlineAmong(others.map((node) => node.instanceId));
  const observer = others.findLast((node) => online.has(node.instanceId)) ?? others[0] ?? all[0];
  if (!observer) throw new StepFailed('No control-plane node is on record.');
  const urls = [...new Set([...all.flatMap(etcdUrlsOf), ...extraUrls])];
  return { others, observer, etcd: await observeEtcd(hosts, observer, cluster.certificatesDir, urls) };
}

/** Throws NotYet unless every etcd member and API server is healthy, apart from those on the departing node. */
export async function requireOthersHealthy(context: NodesContext, departing?: DepartingNode) {
  const { others, etcd } = await observeFromOtherNode(context, departing?.instanceId);
  const unhealthy = etcd.members.filter((member) => !member.healthy && !(departing && isMemberOn(departing)(member)));
  if (etcd.members.length === 0) throw new NotYet('no etcd member answers');
  if (unhealthy.length > 0)
    throw new NotYet(`etcd is not healthy on ${unhealthy.map(({ name, id }) => name || id).join(', ')}`);
  for (const node of others) {
    const seen = await context.hosts.run(node, 'witness', { COMPONENTS: 'kube-apiserver', WATCH_SECONDS: '0' });
    if (!seen['kube-apiserver']?.healthy) throw new NotYet(`the API server on ${node.name} is not healthy`);
  }
}
