/** The gates between nodes. */

import { CloudWatchClient, paginateDescribeAlarms } from '@aws-sdk/client-cloudwatch';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { secondsSince } from '../../core/duration.ts';
import { KUBERNETES, PULLER } from '../../core/kubeadm/components.ts';
import { daemonSetOf } from '../../core/kubeadm/self-hosting.ts';
import { churnAmong } from '../../core/policy/unavailable-workers.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { CLIENT } from '../clients/aws/client.ts';
import { itemsOf } from '../clients/aws/paging.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { listFailClosedWebhooks } from '../clients/kubernetes/extensions.ts';
import type { Node } from '../clients/kubernetes/nodes.ts';
import { listSystemPods } from '../clients/kubernetes/workloads.ts';
import type { StepContext } from '../runtime/step.ts';
import { overridden } from './draining.ts';

const cloudWatch = new CloudWatchClient(CLIENT);

interface Ailment {
  subject: string;
  message: string;
}

/** An alarm that does not exist guards nothing, so it counts as one that has gone off. */
export async function alarmsOff({ gates: { alarms } }: ClusterSettings): Promise<Ailment[]> {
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

/** `spare` is how many nodes are in hand or down, on which a DaemonSet's pod need not be up. */
async function whyUnavailable(api: Api, workload: string, spare: number) {
  const [namespace = '', kind, name = ''] = workload.split('/');
  const read = <T>(request: Parameters<typeof api.call<T>>[1]) =>
    api.call(`read ${workload}`, request, { 404: () => undefined });
  const counted = (ready = 0, wanted = 0, isEnough = ready >= wanted) =>
    isEnough ? undefined : `has ${ready} of ${wanted} pods ready`;
  if (kind === 'deployment') {
    const found = await read(({ apps }) => apps.readNamespacedDeployment({ namespace, name }));
    const isAvailable = found?.status?.conditions?.some(
      ({ type, status }) => type === 'Available' && status === 'True',
    );
    const { readyReplicas: ready = 0 } = found?.status ?? {};
    return found
      ? counted(ready, found.spec?.replicas, Boolean(isAvailable) && (ready > 0 || found.spec?.replicas === 0))
      : 'does not exist';
  }
  if (kind === 'statefulset') {
    const found = await read(({ apps }) => apps.readNamespacedStatefulSet({ namespace, name }));
    return found ? counted(found.status?.readyReplicas, found.spec?.replicas) : 'does not exist';
  }
  const { status } = (await read(({ apps }) => apps.readNamespacedDaemonSet({ namespace, name }))) ?? {};
  return status
    ? counted(
        status.numberReady,
        status.desiredNumberScheduled,
        status.numberReady + spare >= status.desiredNumberScheduled,
      )
    : 'does not exist';
}

export async function sickWorkloads(api: Api, { gates }: ClusterSettings, spare = 0): Promise<Ailment[]> {
  const reasons = await Promise.all(gates.workloads.map((workload) => whyUnavailable(api, workload, spare)));
  return gates.workloads.flatMap((subject, index) =>
    reasons[index] ? { subject, message: `${subject} ${reasons[index]}` } : [],
  );
}

/** The control plane's pods have witnesses of their own, and a Job's or a puller's is never meant to stay ready. The subject is the pod's owner. */
export async function sickSystemPods(api: Api, nodes: Node[]): Promise<Ailment[]> {
  const judged = new Set(['', ...nodes.map(({ name }) => name)]);
  const spared = KUBERNETES.map(daemonSetOf);
  return (await listSystemPods(api))
    .filter(({ owner = '', labels }) => !spared.includes(owner) && !(PULLER in labels))
    .filter(
      ({ ready, finished, dueAt, isMirror, ownerKind, node }) =>
        !ready && !finished && !dueAt && !isMirror && ownerKind !== 'Job' && judged.has(node),
    )
    .map(({ name, owner = name, ownerKind }) => ({
      subject: ownerKind === 'ReplicaSet' ? owner.replace(/-[^-]+$/, '') : owner,
      message: `kube-system/${name} is not ready`,
    }));
}

/** The last drain may have evicted a webhook's only pod, and until that is back no pod that the next one evicts could start. */
async function sickWebhooks(api: Api, backends: string[]) {
  const all = backends.length > 0 ? await listFailClosedWebhooks(api) : [];
  return all
    .filter(({ service = '', nodes }) => backends.includes(service) && nodes?.length === 0)
    .map(({ name, service }) => ({ subject: name, message: `the webhook ${name} has no ready pod behind ${service}` }));
}

/** A node that an autoscaler has just added gets this long to be Ready. */
const YOUNG_SECONDS = 120;

/**
 * Returns if the gates are green. An alarm fails the step at once. Anything else may be passing, and throws NotYet.
 * `nodes` are those that are to be healthy: not those in hand, and not those whose instance is gone.
 */
export async function requireHealth(context: StepContext, api: Api, nodes: Node[], inHand = 0) {
  const { run, records } = context;
  const [alarm] = await alarmsOff(run.settings);
  if (alarm) throw new StepFailed(`A health gate is red: ${alarm.message}.`);
  const due = nodes.filter(
    ({ foreign, ready, createdAt }) => !foreign && (ready || secondsSince(createdAt) > YOUNG_SECONDS),
  );
  const churn = churnAmong(due, hopVersionOf(run));
  const judged = due.filter((node) => !churn.includes(node));
  const tolerated = overridden(context, 'system-pod-unhealthy');
  const [pods, workloads, webhooks] = await Promise.all([
    sickSystemPods(api, judged),
    sickWorkloads(api, run.settings, inHand + churn.length),
    sickWebhooks(api, (await records.get('cluster')).webhookBackends),
  ]);
  const [first, ...others] = [
    ...judged.flatMap(({ name, ready }) => (ready ? [] : { message: `${name} is not Ready` })),
    ...pods.filter(({ subject }) => !tolerated.includes(subject)),
    ...workloads,
    ...webhooks,
  ];
  if (first) throw new NotYet(first.message + (others.length > 0 ? `, and ${others.length} more like it` : ''));
}

export const stayedRed = (seconds: number, reason: string) =>
  new StepFailed(`A health gate has been red for ${seconds} s: ${reason}.`);

/** For a red gate during a soak that began at `since`. Each one restarts the soak, which must not go on for ever. */
export function requireTimeToSoak({ gates, timeouts }: ClusterSettings, since: string, reason: string) {
  const limit = 2 * (gates.soakSeconds + timeouts.healthSeconds);
  if (secondsSince(since) <= limit) return;
  throw new StepFailed(
    `The health gates are flapping: in ${limit} s they have not stayed green for the soak's ${gates.soakSeconds} s. Now ${reason}.`,
  );
}
