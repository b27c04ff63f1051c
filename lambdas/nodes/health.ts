/** The health gates, which are checked between one node and the next. */

import { CloudWatchClient, paginateDescribeAlarms } from '@aws-sdk/client-cloudwatch';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { secondsSince } from '../../core/duration.ts';
import { KUBERNETES_COMPONENTS, PULLER_LABEL } from '../../core/kubeadm/components.ts';
import { daemonSetOf } from '../../core/kubeadm/self-hosting.ts';
import { notReadyWorkersToleratedBy } from '../../core/policy/unavailable-workers.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { CLIENT_CONFIG } from '../clients/aws/client.ts';
import { itemsOf } from '../clients/aws/paging.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { listFailClosedWebhooks } from '../clients/kubernetes/extensions.ts';
import type { Node } from '../clients/kubernetes/nodes.ts';
import { listSystemPods } from '../clients/kubernetes/workloads.ts';
import type { StepContext } from '../runtime/step.ts';
import { overriddenSubjects } from './draining.ts';

const cloudWatch = new CloudWatchClient(CLIENT_CONFIG);

interface HealthProblem {
  subject: string;
  message: string;
}

/** An alarm that does not exist protects nothing, so it is reported like an alarm in the ALARM state. */
export async function firingAlarms({ gates: { alarms } }: ClusterSettings): Promise<HealthProblem[]> {
  if (alarms.length === 0) return [];
  const found = await itemsOf(
    paginateDescribeAlarms(
      { client: cloudWatch, pageSize: 100 },
      { AlarmNames: alarms, AlarmTypes: ['MetricAlarm', 'CompositeAlarm'] },
    ),
    ({ MetricAlarms = [], CompositeAlarms = [] }) => [...MetricAlarms, ...CompositeAlarms],
  );
  return alarms.flatMap((subject) => {
    const alarm = found.find(({ AlarmName }) => AlarmName === subject);
    if (!alarm) return { subject, message: `there is no alarm "${subject}"` };
    return alarm.StateValue === 'ALARM'
      ? { subject, message: `the alarm "${subject}" has gone off: ${alarm.StateReason}` }
      : [];
  });
}

/**
 * `excusedNodes` is the number of nodes that are being upgraded or are down, where a DaemonSet's pod may be unready.
 */
async function whyUnavailable(api: Api, workload: string, excusedNodes: number) {
  const [namespace = '', kind, name = ''] = workload.split('/');
  const read = <T>(request: Parameters<typeof api.call<T>>[1]) =>
    api.call(`read ${workload}`, request, { 404: () => undefined });
  const counted = (ready = 0, wanted = 0, isEnough = ready >= wanted) =>
    isEnough ? undefined : `has ${ready} of ${wanted} pods ready`;
  if (kind === 'deployment') {
    const found = await read(({ apps }) => apps.readNamespacedDeployment({ namespace, name }));
    if (!found) return 'does not exist';
    const { readyReplicas: ready = 0, conditions } = found.status ?? {};
    const isAvailable = conditions?.some(({ type, status }) => type === 'Available' && status === 'True');
    return counted(ready, found.spec?.replicas, Boolean(isAvailable) && (ready > 0 || found.spec?.replicas === 0));
  }
  if (kind === 'statefulset') {
    const found = await read(({ apps }) => apps.readNamespacedStatefulSet({ namespace, name }));
    return found ? counted(found.status?.readyReplicas, found.spec?.replicas) : 'does not exist';
  }
  const { status } = (await read(({ apps }) => apps.readNamespacedDaemonSet({ namespace, name }))) ?? {};
  if (!status) return 'does not exist';
  const { numberReady: ready, desiredNumberScheduled: wanted } = status;
  return counted(ready, wanted, ready + excusedNodes >= wanted);
}

export async function unhealthyWorkloads(
  api: Api,
  { gates }: ClusterSettings,
  excusedNodes = 0,
): Promise<HealthProblem[]> {
  const reasons = await Promise.all(gates.workloads.map((workload) => whyUnavailable(api, workload, excusedNodes)));
  return gates.workloads.flatMap((subject, index) =>
    reasons[index] ? { subject, message: `${subject} ${reasons[index]}` } : [],
  );
}

/**
 * Reports the unready pods in kube-system, each with its owner as the subject. Control-plane pods are checked on their
 * nodes instead, and the pods of Jobs and image pullers are not meant to stay Ready.
 */
export async function unhealthySystemPods(api: Api, nodes: Node[]): Promise<HealthProblem[]> {
  const checked = new Set(['', ...nodes.map(({ name }) => name)]);
  const controlPlaneSets = KUBERNETES_COMPONENTS.map(daemonSetOf);
  return (await listSystemPods(api))
    .filter(({ owner = '', labels }) => !controlPlaneSets.includes(owner) && !(PULLER_LABEL in labels))
    .filter(
      ({ ready, finished, gracePeriodEndsAt, isMirror, ownerKind, node }) =>
        !ready && !finished && !gracePeriodEndsAt && !isMirror && ownerKind !== 'Job' && checked.has(node),
    )
    .map(({ name, owner = name, ownerKind }) => ({
      subject: ownerKind === 'ReplicaSet' ? owner.replace(/-[^-]+$/, '') : owner,
      message: `kube-system/${name} is not ready`,
    }));
}

/**
 * The last drain may have evicted a fail-closed webhook's only pod. Until that pod is back, the pods that the next
 * drain evicts could not be recreated.
 */
async function unhealthyWebhooks(api: Api, backends: string[]) {
  const all = backends.length > 0 ? await listFailClosedWebhooks(api) : [];
  return all
    .filter(({ service = '', nodes }) => backends.includes(service) && nodes?.length === 0)
    .map(({ name, service }) => ({ subject: name, message: `the webhook ${name} has no ready pod behind ${service}` }));
}

/** A node that an autoscaler has just added gets this long to become Ready. */
const NEW_NODE_SECONDS = 120;

/**
 * Returns if the gates are green. An alarm fails the step at once. Any other problem may be temporary, and throws
 * NotYet. `nodes` must leave out the nodes that are being upgraded and those whose instance is gone.
 */
export async function requireHealth(context: StepContext, api: Api, nodes: Node[], upgradingCount = 0) {
  const { run, records } = context;
  const [alarm] = await firingAlarms(run.settings);
  if (alarm) throw new StepFailed(`A health gate is red: ${alarm.message}.`);
  const due = nodes.filter(
    ({ foreign, ready, createdAt }) => !foreign && (ready || secondsSince(createdAt) > NEW_NODE_SECONDS),
  );
  const excused = notReadyWorkersToleratedBy(run.intent, due, hopVersionOf(run));
  const checked = due.filter((node) => !excused.includes(node));
  const tolerated = overriddenSubjects(context, 'system-pod-unhealthy');
  const [pods, workloads, webhooks] = await Promise.all([
    unhealthySystemPods(api, checked),
    unhealthyWorkloads(api, run.settings, upgradingCount + excused.length),
    unhealthyWebhooks(api, (await records.get('cluster')).webhookBackends),
  ]);
  const [first, ...others] = [
    ...checked.flatMap(({ name, ready }) => (ready ? [] : { message: `${name} is not Ready` })),
    ...pods.filter(({ subject }) => !tolerated.includes(subject)),
    ...workloads,
    ...webhooks,
  ];
  if (first) throw new NotYet(first.message + (others.length > 0 ? `, and ${others.length} more like it` : ''));
}

export const stayedRed = (seconds: number, reason: string) =>
  new StepFailed(`A health gate has been red for ${seconds} s: ${reason}.`);

/**
 * Call this when a gate is red during a soak that began at `since`. A red gate restarts the soak, so this bounds it.
 */
export function requireTimeToSoak({ gates, timeouts }: ClusterSettings, since: string, reason: string) {
  const limit = 2 * (gates.soakSeconds + timeouts.healthSeconds);
  if (secondsSince(since) <= limit) return;
  throw new StepFailed(
    `The health gates are flapping: in ${limit} s they have not stayed green for the soak's ${gates.soakSeconds} s. Now ${reason}.`,
  );
}
