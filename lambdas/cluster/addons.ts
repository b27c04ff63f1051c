import { StepFailed } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { readAddon } from '../clients/kubernetes/addons.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { evictStalledPod, readRollout } from '../clients/kubernetes/rollouts.ts';
import { loadControlPlane } from '../control-plane/context.ts';
import { done, type StepFunction, waiting } from '../runtime/step.ts';
import { upgradeObjects } from './objects.ts';

export const upgradeAddon: StepFunction = async (context) => {
  const { run, records } = context;
  const { addon } = context.step;
  const api = await connect(run);
  if (!addon || !(await readAddon(api, addon))) return done('the add-on has been removed');
  await upgradeObjects(await loadControlPlane(context), addon);
  const [{ addons }, rollout] = await Promise.all([records.get('cluster'), readRollout(api, addon)]);
  if (!rollout || rollout.image !== addons[addon]) {
    throw new StepFailed(`Expected ${addon} to have the image ${addons[addon]}, and saw ${rollout?.image}.`);
  }
  await evictStalledPod(api, rollout, hopVersionOf(run));
  return rollout.unfinished ? waiting(rollout.unfinished, rollout.updated) : done();
};
