import { inHand } from '../../control-plane/member.ts';
import { upgradeObjects } from '../../control-plane/objects.ts';
import { readAddon } from '../../kubernetes/addons.ts';
import { connect } from '../../kubernetes/api.ts';
import { readRollout, unstall } from '../../kubernetes/rollouts.ts';
import { StepFailed } from '../../model/errors.ts';
import { hopVersionOf } from '../../model/run.ts';
import { done, type StepFunction, waiting } from '../../stage/step.ts';

export const upgradeAddon: StepFunction = async (context) => {
  const {
    run,
    records,
    step: { addon },
  } = context;
  const api = await connect(run);
  if (!addon || !(await readAddon(api, addon))) return done('it has been removed');
  await upgradeObjects(await inHand(context), addon);
  const [{ addons }, rollout] = await Promise.all([records.get('cluster'), readRollout(api, addon)]);
  if (!rollout || rollout.image !== addons[addon]) {
    throw new StepFailed(`Expected ${addon} to have the image ${addons[addon]}, and saw ${rollout?.image}.`);
  }
  await unstall(api, rollout, hopVersionOf(run));
  return rollout.unfinished ? waiting(rollout.unfinished, rollout.updated) : done();
};
