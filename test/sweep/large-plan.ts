/** Plans a cluster of 1,000 nodes and 30,000 pods, and says what that took of the limits on memory, items and state. */
import { ok } from 'node:assert';
import { TO } from '../../local/simulator/shape.ts';
import { OFFLINE } from '../offline.ts';
import { RUNTIME_BYTES, startTrials } from './trial.ts';

Object.assign(process.env, OFFLINE);

const { simulation, connection, begin, ask } = await startTrials();
for (const unpooled of [false, true]) {
  // With kube-proxy and the workload's two, that is 30 pods a worker.
  await begin({ controlPlanes: 3, workers: 1000, fillerPods: 27, unpooled });
  const startedAt = Date.now();
  const { run, plan } = await ask({ to: TO, planOnly: true });
  ok(
    run.state === 'planned' && plan?.versions.filter(({ component }) => component === 'kubelet').length === 1003,
    run.outcome?.message,
  );

  const stored = (await connection.runs.recordsOf(run.id).get('plan')).gzip.length;
  const [memory = 0, state = 0] = (['peakBytes', 'longestResult'] as const).map((key) =>
    Math.max(...simulation.functionUsage().map((each) => each[key])),
  );
  console.log(
    `Workers ${unpooled ? 'upgraded in place' : 'in a pool'}: ${Math.round((Date.now() - startedAt) / 1000)} s, ` +
      `${Math.round(memory / 1e6)} MB of heap and buffers, a plan item of ${Math.round(stored / 1000)} KB, ${state} bytes of state`,
  );
  ok(memory + RUNTIME_BYTES < 512e6 && stored < 400_000 && state < 256 * 1024);
}
await simulation.close();
process.exit();
