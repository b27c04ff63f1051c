import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../cli/deployment.ts';
import { COMPONENTS } from '../../lambdas/model/components.ts';
import { runIdOf, UNLOCK_REQUESTED, UPGRADE_REQUESTED } from '../../lambdas/model/request.ts';
import { hasEnded, holdsCluster, type Run } from '../../lambdas/model/run.ts';
import { GROUPS, type Shape, SIMULATED, TARGET_GROUP, TO } from '../../local/simulator/shape.ts';
import { type Interference, startSimulation } from '../../local/simulator/simulation.ts';
import type { World } from '../../local/simulator/world.ts';

/** Everything about a cluster that a run may leave changed. */
export function stateOf({ controlPlane, machines, cloud, objects, invariants }: World) {
  const nodes = machines.filter(({ running, node }) => running || node);
  return {
    broken: [...invariants.broken],
    controlPlane: Object.fromEntries(
      controlPlane.map((node) => [
        node.name,
        COMPONENTS.map((each) => (node.isHealthy(each) ? node.versionOf(each) : 'down')),
      ]),
    ),
    nodes: Object.fromEntries(
      nodes.map(({ name, kubelet, isReady, node }) => [
        name,
        `${kubelet}${isReady ? '' : ' not Ready'}${node?.unschedulable ? ' cordoned' : ''}`,
      ]),
    ),
    targets: cloud.targets.get(TARGET_GROUP)?.size,
    groups: Object.values(GROUPS).map((name) => {
      const group = cloud.group(name);
      const { min, desired, max, suspended, templateVersion } = group;
      return {
        size: [min, desired, max],
        suspended: [...suspended],
        ami: cloud.imageOf(group, templateVersion).imageId,
      };
    }),
    objects: { ...objects },
  };
}

/** One stack, on which run after run is tried, each on a fresh cluster. */
export async function startTrials(interference: Interference & { settled(): Promise<unknown> }) {
  const simulation = await startSimulation({ controlPlanes: 1, workers: 1 }, interference);
  const { runs, send, isStranded } = await connect(SIMULATED, simulation.config);

  async function until(runId: string, holds: (run: Run) => boolean) {
    for (;;) {
      await sleep(100);
      const run = await runs.find(runId);
      if (run && (holds(run) || (await isStranded(run)))) return run;
    }
  }

  async function upgrade(shape: Shape) {
    const world = simulation.reset(shape);
    await simulation.clock.skip(1);
    const before = stateOf(world);
    const id = crypto.randomUUID();
    await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster: SIMULATED.name, to: TO } });
    const run = await until(runIdOf(SIMULATED.name, id), hasEnded);
    while (simulation.isBusy(0)) await sleep(50);
    // Time for whatever is still on its way to arrive, and for Auto Scaling to act on what it finds.
    await simulation.clock.skip(240);
    await interference.settled();
    await simulation.clock.skip(60);
    if (holdsCluster(run)) {
      await send({ id: crypto.randomUUID(), 'detail-type': UNLOCK_REQUESTED, detail: { runId: run.id } });
      await until(run.id, (now) => !holdsCluster(now));
    }
    return {
      state: run.state,
      message: run.outcome?.message ?? run.errors.join('\n'),
      world,
      before,
      after: stateOf(world),
    };
  }

  return { simulation, upgrade };
}
