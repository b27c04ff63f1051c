/** Upgrades three control-plane nodes and replaces 10, 100 and 1,000 workers at a surge of 10%, with AWS throttling. */
import { deepStrictEqual } from 'node:assert';
import { withPool } from '../../../local/simulator/shape.ts';
import { RUNTIME_BYTES, startTrials } from '../../sweep/trial.ts';
import { Meter } from './meter.ts';

const seconds = { boot: 60, join: 60, podStart: 10, podStop: 30, shutdown: 30 };

/** The canary, and then the windows. Each node boots, joins and is drained, and the last has to end. */
const criticalPathOf = (workers: number) =>
  (1 + Math.ceil((workers - 1) / (workers / 10))) * (seconds.boot + seconds.join + seconds.podStop) + seconds.shutdown;

const hundredths = (number: number) => Number(number.toFixed(2));

export async function scale(say: (text: string) => void) {
  const meter = new Meter();
  const { simulation, connection, upgrade } = await startTrials({ gateway: meter.gateway });
  meter.attach(simulation);

  async function measure(workers: number) {
    say(`${workers} workers`);
    const used = meter.start();
    const { run, state, message, after, world } = await upgrade({
      controlPlanes: 3,
      workers,
      seconds,
      settings: withPool({ maxSurge: '10%' }),
      // The budget lets as many pods go as the window has.
      spareReplicas: workers / 5,
    });
    deepStrictEqual(
      [state, after.broken, after.groups[1]?.size],
      ['succeeded', [], [workers, workers, workers]],
      message,
    );
    const steps = await connection.runs.recordsOf(run.id).list('step');
    const rolled = steps.find(({ step }) => step.kind === 'replace-pool')?.seconds ?? Number.NaN;
    const heaviest = Math.max(...simulation.functionUsage().map(({ peakBytes }) => peakBytes));
    return {
      workers,
      seconds: Math.round((Date.parse(run.endedAt ?? '') - Date.parse(run.createdAt)) / 1000),
      rollSeconds: Math.round(rolled),
      ofCriticalPath: hundredths(rolled / criticalPathOf(workers)),
      movesOfEachPod: hundredths(world.workload.evictions / world.workload.replicas),
      historyEvents: simulation.longestHistory(),
      throttledCalls: world.throttle.refused,
      peakMegabytes: Math.round((heaviest + RUNTIME_BYTES) / 1e6),
      ...used(),
    };
  }

  const sizes = [await measure(10), await measure(100), await measure(1000)];
  await simulation.close();

  const limits = {
    'linear growth': sizes
      .slice(1)
      .every((larger, index) =>
        ['seconds', 'stateTransitions', 'awsCalls'].every((name) => larger[name] <= 10 * sizes[index][name]),
      ),
    'within 1.15 times the critical path': sizes.every(({ ofCriticalPath }) => ofCriticalPath <= 1.15),
    'a pod moves at most 1.1 times': sizes.every(({ movesOfEachPod }) => movesOfEachPod <= 1.1),
    'under 20,000 events an execution': sizes.every(({ historyEvents }) => historyEvents < 20_000),
    'no handler above 512 MB': sizes.every(({ peakMegabytes }) => peakMegabytes <= 512),
    'under $1 for 100 workers': sizes[1].dollars < 1,
    'throttling was met': sizes[2].throttledCalls > 0,
  };
  // None of these depends on the machine, so to miss one is a fault.
  const missed = Object.keys(limits).filter((name) => !limits[name]);
  if (missed.length > 0) throw new Error(`${JSON.stringify(sizes, null, 2)}\nMissed: ${missed.join('; ')}`);
  return { sizes };
}
