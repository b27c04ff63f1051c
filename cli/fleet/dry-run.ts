/** Plans every cluster of a fleet, and says which would block the rollout. */

import { blockersIn, listNames } from '../../core/api/findings.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { counted } from '../../core/counted.ts';
import { makePlan } from '../commands/plan.ts';
import type { Connection } from '../deployment.ts';
import { EXIT_CODES, FAILURE } from '../exit-codes.ts';
import { describeFailure } from '../failure.ts';
import type { Options } from '../invocation.ts';
import { duration, print, printJson, printTable, say } from '../terminal.ts';

export interface FleetMember {
  name: string;
  request: UpgradeRequest;
  connect(): Promise<Connection>;
}

async function planOne({ name, connect, request }: FleetMember, wave: number) {
  const place = { cluster: name, wave };
  try {
    const { plan } = await makePlan(await connect(), request, { isQuiet: true });
    const blockers = blockersIn(plan.findings);
    const state = blockers.length > 0 ? 'blocked' : plan.changes.length > 0 ? 'ready' : 'up-to-date';
    say(`  ${name}: ${state}`);
    return { ...place, state, seconds: plan.estimate?.seconds, findings: plan.findings };
  } catch (error) {
    return { ...place, state: 'unknown', message: describeFailure(error), findings: [] };
  }
}

export async function dryRun(waves: FleetMember[][], maxParallel: number, { output }: Options) {
  const all = waves.flatMap((wave, index) => wave.map((upgrade) => () => planOne(upgrade, index + 1)));
  const clusters = await mapConcurrently(all, (plan) => plan(), maxParallel);
  const having = (wanted: string) => clusters.filter(({ state }) => state === wanted);
  const stopping = [...having('blocked'), ...having('unknown')];
  if (output === 'json') printJson({ state: stopping.length > 0 ? 'blocked' : 'ready', clusters });
  else {
    const count = counted(clusters.length, 'cluster');
    print(
      stopping.length > 0
        ? `Blocked: ${stopping.length} of ${count} would stop the rollout.\n`
        : `Ready: none of ${count} has a blocker.\n`,
    );
    const cellsOf = ({ wave, cluster, state, findings, ...more }: (typeof clusters)[number]) => [
      `${wave}`,
      cluster,
      state,
      'message' in more
        ? (more.message ?? '')
        : state === 'ready'
          ? `about ${duration(more.seconds ?? 0)}`
          : listNames(
              blockersIn(findings).map(({ id }) => id),
              3,
            ),
    ];
    printTable(['WAVE', 'CLUSTER', 'PLAN', 'DETAIL'], clusters, cellsOf, (row) =>
      stopping.includes(row) ? 'yellow' : undefined,
    );
  }
  if (having('unknown').length > 0) return FAILURE;
  return stopping.length > 0 ? EXIT_CODES.blocked : EXIT_CODES.planned;
}
