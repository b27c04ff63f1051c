import { onEachNode } from '../../core/await-all.ts';
import type { Addon } from '../../core/kubeadm/components.ts';
import { hopVersionOf, type Run, secondsAt } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { evictStalledPod, readRollout } from '../clients/kubernetes/rollouts.ts';
import { controlPlaneStep, loadControlPlane } from '../control-plane/context.ts';
import { storePatches } from '../nodes/kubelet.ts';
import { done, type StepFunction, waiting } from '../runtime/step.ts';
import { revertObjects, upgradeObjects } from './objects.ts';

const ROLLOUT_SECONDS = 120;

export const uploadConfiguration = controlPlaneStep(async (context) => {
  const { run, hosts, all } = context;
  await onEachNode(all, (each) => storePatches(hosts, each, run));
  await upgradeObjects(context, 'configuration');
  return done();
});

async function advanceRollout(run: Run, addon: Addon) {
  const api = await connect(run);
  const rollout = await readRollout(api, addon);
  if (rollout) await evictStalledPod(api, rollout, hopVersionOf(run));
  return rollout;
}

export const restoreObjects: StepFunction = async (context) => {
  const { run, step } = context;
  const note = await revertObjects(await loadControlPlane(context), step.addon ?? 'configuration');
  const rollout = step.addon && (await advanceRollout(run, step.addon));
  // The saved objects are back. Pods that still do not roll out, say on a node that is down, must not halt the run.
  const mayWait = secondsAt(run.position) < ROLLOUT_SECONDS;
  if (rollout?.unfinished && mayWait) return waiting(rollout.unfinished);
  // The upload was the run's first one-way change, so undoing it clears the cluster's point of no return.
  const clearsNoReturn = !step.addon && !step.attempt && run.noReturn.cluster?.leg === run.position.leg - 1;
  return done(note ?? rollout?.unfinished, clearsNoReturn ? { noReturn: { etcd: run.noReturn.etcd } } : undefined);
};
