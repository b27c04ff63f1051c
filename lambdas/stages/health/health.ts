import { binderFor } from '../../instances/binding.ts';
import { instancesOf } from '../../instances/instances.ts';
import { connect } from '../../kubernetes/api.ts';
import { listNodes } from '../../kubernetes/nodes.ts';
import { NotYet } from '../../model/errors.ts';
import { secondsAt, secondsWithoutProgress } from '../../model/run.ts';
import { requireHealth, stayedRed } from '../../nodes/health.ts';
import { done, type StepFunction, waiting } from '../../stage/step.ts';

/** Each green look counts as progress, so the time since the last progress is how long the gates have been red. */
export const checkHealth: StepFunction = async (context) => {
  const { run, step } = context;
  const { position, settings } = run;
  try {
    const api = await connect(run);
    const [nodes, instances] = await Promise.all([listNodes(api), instancesOf(run.request.cluster)]);
    await requireHealth(context, api, nodes.filter(binderFor(instances)));
  } catch (error) {
    const { healthSeconds } = settings.timeouts;
    const isOverdue = error instanceof NotYet && secondsWithoutProgress(position) > healthSeconds;
    throw isOverdue ? stayedRed(healthSeconds, error.message) : error;
  }
  const left = step.soak ? settings.gates.soakSeconds - secondsAt(position) : 0;
  return left > 0
    ? { ...waiting(`the soak has ${Math.ceil(left)} s to go`, Date.now()), pauseSeconds: Math.min(left, 10) }
    : done();
};
