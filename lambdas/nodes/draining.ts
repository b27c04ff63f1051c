import { plannedOverridesOf } from '../../core/api/overrides.ts';
import { NEEDS_CLEANUP, type RecordOf } from '../../core/run/records.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { drainOnce } from '../clients/kubernetes/drain.ts';
import type { Node } from '../clients/kubernetes/nodes.ts';
import { readScale, rescale } from '../clients/kubernetes/scale.ts';
import type { Volume } from '../clients/kubernetes/volumes.ts';
import {
  deploymentOf,
  ephemeralPvcsOf,
  listPdbs,
  listPods,
  type Pod,
  pdbsSelecting,
} from '../clients/kubernetes/workloads.ts';
import type { StepContext } from '../runtime/step.ts';

/** The subjects of the findings with this code that the run overrides. */
export const overriddenSubjects = ({ run }: Pick<StepContext, 'run'>, code: string) =>
  plannedOverridesOf(run).flatMap((id) => (id.startsWith(`${code}:`) ? id.slice(code.length + 1) : []));

/** Scales a single-pod Deployment to two. Once the second pod is Ready, the PodDisruptionBudget allows the eviction. */
async function surge({ records }: StepContext, api: Api, pod: Pod) {
  const name = deploymentOf(pod);
  if (!name) return undefined;
  const deployment = { namespace: pod.namespace, name };
  const key = `${pod.namespace}/${name}`;
  const earlier = await records.find('surge', key);
  if (!earlier || earlier.restored) {
    const [scale, budgets] = await Promise.all([readScale(api, deployment), listPdbs(api)]);
    if (
      scale?.spec?.replicas !== 1 ||
      !pdbsSelecting(pod, budgets).every(({ hasMinAvailableOne }) => hasMinAvailableOne)
    )
      return undefined;
    await records.put('checkpoint', NEEDS_CLEANUP, {});
    await records.put('surge', key, { ...deployment, node: pod.node, podUid: pod.uid ?? '' });
  }
  await rescale(api, deployment, 1, 2);
  return `${key} has been scaled to two pods for the drain`;
}

/** Scales each surged Deployment that is due back to one pod. Its controller removes the unready or the newer pod. */
export async function endSurges(
  { records }: StepContext,
  api: Api,
  isDue: (surge: RecordOf<'surge'>) => boolean | Promise<boolean>,
) {
  for (const each of await records.list('surge')) {
    if (each.restored || !(await isDue(each))) continue;
    await rescale(api, each, 2, 1);
    await records.put('surge', `${each.namespace}/${each.name}`, { ...each, restored: true });
  }
}

const ephemeralKey = (claim: string) => `ephemeral#${claim}`;

/** Only its pod shows that a PersistentVolumeClaim is ephemeral, and the volume outlives the pod for a while. */
async function noteEphemeral({ records }: StepContext, pod: Pod) {
  for (const claim of ephemeralPvcsOf(pod)) await records.put('checkpoint', ephemeralKey(claim), {});
}

export const wasEphemeral = async ({ records }: StepContext, claim: string) =>
  (await records.find('checkpoint', ephemeralKey(claim))) !== undefined;

async function noteEviction({ records }: StepContext, { uid = '', namespace, name, node, evictedAt }: Pod) {
  if (evictedAt && (await records.find('eviction', uid))) return;
  await records.put('eviction', uid, { at: new Date(evictedAt ?? Date.now()).toISOString(), namespace, name, node });
}

export interface DrainContext extends StepContext {
  api: Api;
  /** Lists the PersistentVolumes once per poll, when it is first called. */
  volumes(): Promise<Volume[]>;
}

/** Makes one pass of a drain, with the run's settings and overrides. Throws NotYet until the node is empty. */
export async function drainNode(context: DrainContext, node: Node, since: string, isFinal: boolean) {
  const { api, volumes } = context;
  const { id: runId, settings } = context.run;
  const whenBlockedByPdb = settings.surgeSingleReplicas ? (pod: Pod) => surge(context, api, pod) : undefined;
  const hasLeft = async ({ node: name, podUid }: RecordOf<'surge'>) =>
    name === node.name &&
    !(await listPods(api, name)).some(({ uid, gracePeriodEndsAt }) => uid === podUid && !gracePeriodEndsAt);
  try {
    await drainOnce(api, node, {
      runId,
      since,
      isFinal,
      whenBlockedByPdb,
      volumes,
      forced: overriddenSubjects(context, 'pod-without-controller'),
      disruptable: overriddenSubjects(context, 'pod-not-to-be-disrupted'),
      beforeEviction: (pod) => noteEphemeral(context, pod),
      afterEviction: (pod) => noteEviction(context, pod),
    });
  } finally {
    if (whenBlockedByPdb) await endSurges(context, api, hasLeft);
  }
}
