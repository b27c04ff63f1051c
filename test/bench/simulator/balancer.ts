/** What a Network Load Balancer adds to an upgrade of three control-plane nodes, by each way of leaving it. */
import { deepStrictEqual } from 'node:assert';
import { NLB } from '../../../local/simulator/balancer.ts';
import { startTrials } from '../../sweep/trial.ts';

export async function balancer() {
  const { simulation, connection, upgrade } = await startTrials();

  async function measure(leaveBalancerBy: string, balancer = NLB) {
    const shape = { controlPlanes: 3, workers: 0, balancer, settings: { leaveBalancerBy } };
    const { runId, state, message, after, world } = await upgrade(shape);
    deepStrictEqual([state, after.broken], ['succeeded', []], message);
    const steps = await connection.runs.recordsOf(runId).list('step');
    const waitedIn = (phase: string) =>
      steps
        .filter(({ step }) => step.phase === phase && step.kind.endsWith('-balancer'))
        .reduce((total, { seconds = 0 }) => Math.round(total + seconds), 0);
    const { misroutedSeconds } = world.balancer;
    return { controlPlaneSeconds: waitedIn('control-plane'), kubeletSeconds: waitedIn('node'), misroutedSeconds };
  }

  const figures = {
    model: NLB,
    forwarding: await measure('forwarding'),
    deregistering: await measure('deregistering'),
    deregisteringWithShortDelay: await measure('deregistering', { ...NLB, draining: 120 }),
    healthChecks: await measure('health-checks'),
  };
  await simulation.close();
  return figures;
}
