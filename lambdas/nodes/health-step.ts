import { secondsSince } from '../../core/duration.ts';
import { NotYet } from '../../core/run/errors.ts';
import { secondsWithoutProgress } from '../../core/run/run.ts';
import { instanceFinder } from '../clients/ec2/instance-finder.ts';
import { instancesOf } from '../clients/ec2/instances.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { done, type StepFunction, waiting } from '../runtime/step.ts';
import { requireHealth, requireTimeToSoak, stayedRed } from './health.ts';

/** Each poll that passes the gates counts as progress, so the time without progress is how long they have been red. */
export const checkHealth: StepFunction = async (context) => {
  const { run, step } = context;
  const { position, settings } = run;
  const soakSeconds = step.soak ? settings.gates.soakSeconds : 0;
  try {
    const api = await connect(run);
    const [nodes, instances] = await Promise.all([listNodes(api), instancesOf(run.request.cluster)]);
    await requireHealth(context, api, nodes.filter(instanceFinder(instances)));
  } catch (error) {
    if (!(error instanceof NotYet)) throw error;
    const { healthSeconds } = settings.timeouts;
    if (secondsWithoutProgress(position) > healthSeconds) throw stayedRed(healthSeconds, error.message);
    if (soakSeconds > 0) requireTimeToSoak(settings, position.since, error.message);
    // This poll reports no `greenSince`, so the soak starts again.
    throw error;
  }
  const greenSince = position.greenSince ?? new Date().toISOString();
  const left = soakSeconds - secondsSince(greenSince);
  if (soakSeconds === 0 || left <= 0) return done(undefined, step.soak ? { hasPassedCanary: true } : {});
  return {
    ...waiting(`the soak has ${Math.ceil(left)} s to go`, Date.now()),
    greenSince,
    pauseSeconds: Math.min(left, 10),
  };
};
