import { setTimeout as sleep } from 'node:timers/promises';
import { Refused } from '../../lambdas/model/errors.ts';
import { UNLOCK_REQUESTED } from '../../lambdas/model/request.ts';
import { hasEnded, holdsCluster } from '../../lambdas/model/run.ts';
import type { Records } from '../../lambdas/store/records.ts';
import { withDeployment } from '../deployment.ts';
import { clusterNamed, type Options } from '../invocation.ts';
import { print } from '../terminal.ts';

const ATTEMPTS = 360;

/** What a run that never reached its end may have left for a person to undo. */
async function leftovers(records: Records) {
  const [nodes, suspensions, headroom, steps] = await Promise.all([
    records.list('node'),
    records.list('suspension'),
    records.list('headroom'),
    records.list('step'),
  ]);
  const restored = steps.some(({ step, seconds }) => step.kind === 'restore-scaling' && seconds !== undefined);
  return [
    ...nodes
      .filter(({ outOfService }) => outOfService)
      .map(({ name }) => `Register ${name} with its load balancer once it is healthy.`),
    ...(restored ? [] : headroom).map(
      ({ group, from }) => `Lower the maximum size of ${group} to ${from} once it fits.`,
    ),
    ...suspensions
      .filter(({ processes }) => !restored && processes.length > 0)
      .map(({ group, processes }) => `Resume ${processes.join(', ')} on ${group} once its nodes are healthy.`),
  ];
}

export const unlockCommand = (name: string, options: Options) =>
  withDeployment(clusterNamed(name, options), options.local ?? false, async ({ runs, send, isStranded }) => {
    const run = await runs.lastOf(name);
    if (!run || !holdsCluster(run)) {
      print(`No run holds ${name}.`);
      return 0;
    }
    if (!hasEnded(run) && !(await isStranded(run)))
      throw new Refused(`Run ${run.id} is still running. Wait for it to end.`);

    await send({ id: crypto.randomUUID(), 'detail-type': UNLOCK_REQUESTED, detail: { runId: run.id } });
    for (let attempt = 0; (await runs.find(run.id))?.state !== 'aborted'; attempt++) {
      if (attempt === ATTEMPTS)
        throw new Error('The cluster is still locked after three minutes. Look in the dead-letter queue.');
      await sleep(500);
    }
    print(
      [
        `${name} is free. A new run will do what run ${run.id} left undone.`,
        ...(await leftovers(runs.recordsOf(run.id))),
      ].join('\n'),
    );
    return 0;
  });
