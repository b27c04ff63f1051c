import { inHand } from '../../control-plane/member.ts';
import { revertObjects, upgradeObjects } from '../../control-plane/objects.ts';
import { readAddon } from '../../kubernetes/addons.ts';
import { connect } from '../../kubernetes/api.ts';
import { readClusterConfiguration } from '../../kubernetes/control-plane.ts';
import { StepFailed } from '../../model/errors.ts';
import { digestOf } from '../../model/manifest.ts';
import { secondsAt } from '../../model/run.ts';
import { onEach } from '../../model/together.ts';
import { storePatches } from '../../nodes/kubelet.ts';
import { done, ofAttempt, type StepFunction, waiting } from '../../stage/step.ts';

const SETTLING_SECONDS = 120;

export const commit: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { run, records, hosts, all } = hand;
  // Stored once it has passed: after the upload the ConfigMap differs by replank's own doing.
  if (!(await records.find('checkpoint', ofAttempt(run, 'commit')))) {
    const [{ configDigest }, live] = await Promise.all([
      records.get('cluster'),
      connect(run).then(readClusterConfiguration),
    ]);
    if (digestOf(live ?? '') !== configDigest) {
      throw new StepFailed(
        'The kubeadm-config ConfigMap was edited after the plan, and committing would undo that edit.',
      );
    }
    await records.put('checkpoint', ofAttempt(run, 'commit'), {});
  }
  await onEach(all, (each) => storePatches(hosts, each, run));
  await upgradeObjects(hand, 'configuration');
  return done();
};

export const restoreObjects: StepFunction = async (context) => {
  const { run, step } = context;
  const note = await revertObjects(await inHand(context), step.addon ?? 'configuration');
  const rollout = step.addon && (await readAddon(await connect(run), step.addon));
  // The saved copy is in place. Whatever still holds up its pods, such as a node that is down, is no reason to halt.
  const patient = secondsAt(run.position) < SETTLING_SECONDS;
  if (rollout?.unfinished && patient) return waiting(rollout.unfinished);
  // The commit was the run's first one-way change, and has been undone.
  const isReopened = !step.addon && !step.attempt && run.noReturn.cluster?.leg === run.position.leg - 1;
  return done(note ?? rollout?.unfinished, isReopened ? { noReturn: { etcd: run.noReturn.etcd } } : undefined);
};
