import * as z from 'zod';
import { asksForChange, coversPool } from '../../../core/api/scope.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { groupBy } from '../../../core/grouping.ts';
import { configFileFor, minimalConfiguration, patchesDirectoryOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { withKubeletChange } from '../../../core/kubeadm/kubelet-change.ts';
import { oldestFirst } from '../../../core/procedures/upgrade-facts.ts';
import { NotYet, onStepFailed } from '../../../core/run/errors.ts';
import { ReportedHostFacts } from '../../../core/run/host-facts.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { decryptJson, encryptJson } from '../../clients/store/encryption.ts';
import { stepKey } from '../../clients/store/records.ts';
import type { StepContext } from '../../runtime/step.ts';
import { type ClusterFacts, type ClusterNode, isUpgradedInPlace } from './cluster-facts.ts';

/** How much of a Lambda invocation's five minutes this may take. The next invocation examines the remaining nodes. */
const TIME_LIMIT_MS = 90_000;

/** When no kubelet needs an upgrade, this many nodes of each pool are compared with the kubelet-config ConfigMap. */
const COMPARED_IN_A_POOL = 20;

/**
 * `secondsAhead` is the skew of the node's clock, beyond the command's round trip. It is negative if the clock is
 * behind.
 */
const Answer = z.union([
  ReportedHostFacts.extend({ secondsAhead: z.number().default(0) }),
  z.object({ failure: z.string() }),
]);

/** A node, with its answer to the `examine` operation. */
export type ExaminedNode = ClusterNode & ReportedHostFacts & { secondsAhead: number };

/** The cluster's facts, with what the nodes report of their operating system, disks and kubelet. */
export interface HostFacts extends ClusterFacts {
  /** The control-plane nodes, and the workers that are upgraded in place. A worker that is replaced is not examined. */
  examined: ExaminedNode[];
  /** The nodes on which the operation failed. */
  unexamined: (ClusterNode & { failure: string })[];
  /** The nodes that are checked for drift from kubelet-config. Empty unless every kubelet is at the target. */
  compared: ExaminedNode[];
}

function examineNode(hosts: Hosts, { settings, intent, to, ...facts }: ClusterFacts, node: ClusterNode) {
  // The kubelet's settings are as powerful as root, so they reach no node unless the cluster allows them.
  const requested = settings.allowConfigurationChanges ? intent.configuration?.kubelet : undefined;
  const kubeletConfiguration = withKubeletChange(facts.kubeletConfiguration, requested);
  const nodeConfig = {
    name: node.name,
    advertiseAddress: node.addresses[0] ?? '',
    bindPort: 6443,
    criSocket: 'unix:///unused',
  };
  const sentAt = Date.now() / 1000;
  return hosts
    .run(node.host, 'examine', {
      CONFIG: configFileFor(nodeConfig, minimalConfiguration(node.kubelet), kubeletConfiguration),
      SOURCE: settings.binaries,
      PATCHES: patchesDirectoryOf(settings),
      KEEP_DAYS: String(settings.backupRetentionDays),
      PACKAGE_VERSION: isUpgradedInPlace(node) ? to : '',
    })
    .then(({ clock = sentAt, ...rest }) => ({
      ...rest,
      secondsAhead: clock - Math.min(Math.max(clock, sentAt), Date.now() / 1000),
    }))
    .catch(onStepFailed((failure) => ({ failure })));
}

/** Each answer is saved, so that a large cluster can be examined over several invocations. */
export async function gatherHostFacts(
  { run, records }: StepContext,
  hosts: Hosts,
  facts: ClusterFacts,
): Promise<HostFacts> {
  const online = facts.nodes.filter(({ instance }) => facts.online.has(instance.id));
  const required = online.filter((node) => node.isControlPlane || isUpgradedInPlace(node));
  const isAtTarget =
    (facts.intent.to !== undefined || !asksForChange(facts.intent)) &&
    !run.resumedFrom &&
    !facts.nodes.some(({ needsUpgrade }) => needsUpgrade);
  const pools = groupBy(isAtTarget ? oldestFirst(online) : [], ({ pool }) =>
    pool && coversPool(facts.intent, pool) ? [pool] : [],
  );
  const due = [...required, ...[...pools.values()].flatMap((poolNodes) => poolNodes.slice(0, COMPARED_IN_A_POOL))];
  const prefix = `${stepKey(run.position.leg, run.position.index)}#`;
  const results = new Map<string, z.infer<typeof Answer>>();
  for (const { instanceId, result } of await records.list('examination', prefix))
    results.set(instanceId, 'encrypted' in result ? await decryptJson(Answer, result) : Answer.parse(result));
  const left = due.filter(({ instance }) => !results.has(instance.id));
  const until = Date.now() + TIME_LIMIT_MS;
  await mapConcurrently(left, async (node) => {
    if (Date.now() > until) throw new NotYet(`${node.name} has yet to be asked`);
    const [instanceId, result] = [node.instance.id, await examineNode(hosts, facts, node)];
    await records.put('examination', prefix + instanceId, { instanceId, result: await encryptJson(result) });
    results.set(instanceId, result);
  }).catch((error: unknown) => {
    if (!(error instanceof NotYet)) throw error;
    // The step's timeout starts again with each node that answers, whichever node is waited for.
    throw new NotYet(`${results.size} of ${due.length} nodes have been examined, and ${error.message}`, results.size);
  });
  const withAnswers = (nodes: ClusterNode[]) =>
    nodes.map((node) => ({
      ...node,
      ...(results.get(node.instance.id) ?? { failure: `${node.name} was not examined.` }),
    }));
  const examinedAmong = (nodes: ClusterNode[]) => withAnswers(nodes).flatMap((node) => ('failure' in node ? [] : node));
  return {
    ...facts,
    examined: examinedAmong(required),
    compared: isAtTarget ? examinedAmong(due) : [],
    unexamined: withAnswers(required).filter((node) => 'failure' in node),
  };
}

/** Whether scripts can run on every control-plane node. A worker on which they cannot does not stop the plan early. */
export const reachesControlPlane = ({ controlPlane, examined, withoutInstance }: HostFacts) =>
  !withoutInstance.some(({ isControlPlane }) => isControlPlane) &&
  controlPlane.every(({ uid }) => examined.some((node) => node.uid === uid && !node.missingTools));
