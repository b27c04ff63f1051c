import type { Addon } from '../../core/kubeadm/components.ts';
import { hopVersionOf, type Run, secondsAt } from '../../core/run/run.ts';
import { onEach } from '../../core/together.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { readRollout, unstall } from '../clients/kubernetes/rollouts.ts';
import { inHand } from '../control-plane/context.ts';
import { storePatches } from '../nodes/kubelet.ts';
import { done, type StepFunction, waiting } from '../runtime/step.ts';
import { revertObjects, upgradeObjects } from './objects.ts';

const SETTLING_SECONDS = 120;

export const commit: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { run, hosts, all } = hand;
  await onEach(all, (each) => storePatches(hosts, each, run));
  await upgradeObjects(hand, 'configuration');
  return done();
};

async function advanceRollout(run: Run, addon: Addon) {
  const api = await connect(run);
  const rollout = await readRollout(api, addon);
  if (rollout) await unstall(api, rollout, hopVersionOf(run));
  return rollout;
}

export const restoreObjects: StepFunction = async (context) => {
  const { run, step } = context;
  const note = await revertObjects(await inHand(context), step.addon ?? 'configuration');
  const rollout = step.addon && (await advanceRollout(run, step.addon));
  // The saved copy is in place. Whatever still holds up its pods, such as a node that is down, is no reason to halt.
  const patient = secondsAt(run.position) < SETTLING_SECONDS;
  if (rollout?.unfinished && patient) return waiting(rollout.unfinished);
  // The commit was the run's first one-way change, and has been undone.
  const isReopened = !step.addon && !step.attempt && run.noReturn.cluster?.leg === run.position.leg - 1;
  return done(note ?? rollout?.unfinished, isReopened ? { noReturn: { etcd: run.noReturn.etcd } } : undefined);
};
