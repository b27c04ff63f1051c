import { listNames } from '../../core/api/findings.ts';
import { poolNamed } from '../../core/api/pool.ts';
import { onEachNode } from '../../core/await-all.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeRecord } from '../../core/run/records.ts';
import { hopVersionOf, secondsAt } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { listPrepullPods } from '../clients/kubernetes/prepull-pods.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../control-plane/context.ts';
import { sendAhead, stepsAhead } from '../control-plane/send-ahead.ts';
import { done, ofAttempt } from '../runtime/step.ts';
import { removePullers } from './pullers.ts';
import { takeSnapshot } from './take-snapshot.ts';

/** The kubelet retries a failed pull, so a failure counts only after this long. */
const PULL_RETRY_SECONDS = 20;

interface Pull {
  NODES: 'control-plane' | 'workers';
  images: string[];
  names: string[];
}

/** Pulls the images by running DaemonSets. Throws NotYet until every named node has its images. */
async function pullThroughKubelets({ run, records, hosts, node }: ControlPlaneContext, pulls: Pull[]) {
  await records.put('pullers', '', { name: node.name, instanceId: node.instanceId });
  for (const { NODES, images } of pulls)
    await hosts.run(node, 'start-pullers', { NODES, IMAGES: images.join(' ') }, NODES);
  const api = await connect(run);
  const [pullers, nodes] = await Promise.all([listPrepullPods(api), listNodes(api)]);
  const wanted = new Set(pulls.flatMap(({ names }) => names));
  const workers = new Set(nodes.flatMap(({ name, isControlPlane }) => (isControlPlane ? [] : name)));
  // A worker with no room for the puller pod pulls its image later, when the old pod is replaced.
  const finished = new Set(
    pullers.flatMap(({ node: name, isDone, isUnschedulable }) =>
      isDone || (isUnschedulable && workers.has(name)) ? name : [],
    ),
  );
  // A worker may have been scaled in since the plan.
  const left = nodes.flatMap(({ name, ready }) => (wanted.has(name) && ready && !finished.has(name) ? name : []));
  const failed = pullers.find(({ node: name, failure }) => failure && left.includes(name));
  if (failed && secondsAt(run.position) > PULL_RETRY_SECONDS)
    throw new StepFailed(`The kubelet on ${failed.node} could not pull ${failed.failure}`);
  if (left.length > 0) throw new NotYet(`the kubelet has yet to pull on ${listNames(left)}`, finished.size);
}

/**
 * Pulls through the container runtime first, which needs no pod. The kubelet pulls the images that the runtime refuses,
 * and those that run in a DaemonSet. If the next step is the etcd snapshot, its command is sent early.
 */
export const prepull = controlPlaneStep(async (context) => {
  const { run, records, hosts, all } = context;
  const release = {
    SOURCE: run.settings.binaries,
    VERSION: hopVersionOf(run),
    KEEP_DAYS: String(run.settings.backupRetentionDays),
  };
  const [next] = await stepsAhead(context);
  if (next?.step.kind === 'snapshot') await sendAhead(context, next, takeSnapshot);
  const answers = await onEachNode(all, (node) =>
    hosts.run(node, 'prepull', { ...release, CONFIG: node.controlPlane.imagesConfig }),
  );

  const { pulls: images } = await records.get('cluster');
  const needsKubelet = answers.some(({ refusal }) => refusal) || context.node.controlPlane.selfHosted;
  const inPlace = ({ pool }: NodeRecord) => pool && poolNamed(run.settings.pools, pool).strategy === 'in-place';
  const namesOf = (nodes: NodeRecord[]) => nodes.map(({ name }) => name);
  const pulls = [
    { NODES: 'control-plane', images: images.controlPlane, names: needsKubelet ? namesOf(all) : [] } as const,
    { NODES: 'workers', images: images.workers, names: namesOf((await records.nodes()).filter(inPlace)) } as const,
  ].filter((pull) => pull.images.length > 0 && pull.names.length > 0);
  const pulled = ofAttempt(run, 'pulled');
  if (pulls.length > 0 && !(await records.find('checkpoint', pulled))) {
    await pullThroughKubelets(context, pulls);
    await records.put('checkpoint', pulled, {});
  }
  await removePullers(context);
  const through = pulls.flatMap(({ names }) => names);
  return done(
    `on ${listNames(namesOf(all))}${through.length > 0 ? `; through the kubelet on ${listNames(through)}` : ''}`,
  );
});
