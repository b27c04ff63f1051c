/**
 * The steps forwards and back for seeded, generated clusters, as digests. A change to a procedure shows here, and is
 * accepted with `vitest --update`. REPLANK_SWEEP=all takes 3,000 clusters, and `npm test` the first 100.
 */
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { canPauseBetween } from '../../../core/procedures/phases.ts';
import { PROCEDURES, restore } from '../../../core/procedures/procedures.ts';
import { rollbackAfterFailure } from '../../../core/procedures/rollback/after-failure.ts';
import type { RollbackPlan } from '../../../core/procedures/rollback/outcome.ts';
import type { RunProgress } from '../../../core/procedures/rollback/progress.ts';
import { recoverFromOutage } from '../../../core/procedures/rollback/whole-hop.ts';
import { expand } from '../../../core/procedures/sequence.ts';
import { STEPS, type Step } from '../../../core/procedures/steps.ts';
import { isHandOverDue, rollbackToStop, stopDue } from '../../../core/procedures/stopping.ts';
import { transitionsIn } from '../../../core/procedures/transitions.ts';
import type { UpgradeWork } from '../../../core/procedures/upgrade-facts.ts';
import type { NodeReport } from '../../../core/run/outage.ts';
import type { Run } from '../../../core/run/run.ts';
import { anyWork, failuresOf, SEEDED, stepsOf, upgradeSteps } from './clusters.ts';

const CLUSTERS = process.env.REPLANK_SWEEP === 'all' ? 3000 : 100;

const lineOf = ({ kind, phase, node, components, addon, pool, waves, soak, attempt, reverts }: Step) =>
  JSON.stringify([kind, phase, node?.name, node?.instanceId, components, addon, pool, waves, soak, attempt, reverts]);
const linesOf = ({ state, steps }: RollbackPlan) => [state, ...steps.map(lineOf)];
const digestOf = (lines: unknown[]) => createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 8);

/** What the nodes might say: nothing, that the first has a failed scheduler, and that nothing runs. */
function withReports(progress: RunProgress & { currentStep: Step }) {
  const reports = (down: (index: number) => NodeReport['down']) =>
    progress.nodes.map(({ instanceId, name }, index) => ({
      instanceId,
      name,
      state: 'answered' as const,
      down: down(index),
      crashing: [],
    }));
  return [
    progress,
    { ...progress, resumed: true, reports: reports((index) => (index === 0 ? ['kube-scheduler'] : [])) },
    { ...progress, halted: true, reports: reports(() => [...COMPONENTS]) },
  ];
}

const waysBack = (work: UpgradeWork) =>
  failuresOf(work)
    .flatMap(withReports)
    .flatMap((progress) => [
      rollbackAfterFailure(progress, 'roll-back'),
      rollbackAfterFailure(progress, 'park'),
      recoverFromOutage(progress, []),
      ...(['pause', 'abort', 'rollback'] as const).map((stop) => rollbackToStop(stop, progress)),
    ]);

/** Where a run may pause, abort, roll back or change its execution. */
const stopsOf = (steps: Step[]) =>
  steps.flatMap((step, index) =>
    [false, true].flatMap((atRest) => {
      const run = {
        position: { step, direction: 'forward', atRest },
        noReturn: { cluster: {} },
        hasOldManifests: true,
        lease: { calls: Number.POSITIVE_INFINITY },
        windowClosesAt: '2000-01-01T00:00:00Z',
      } as Run;
      const orders = [undefined, ...['pause', 'abort', 'rollback'].map((verb) => ({ verb }) as never)];
      return [
        canPauseBetween(steps[index - 1] ?? step, step),
        isHandOverDue(run),
        ...orders.map((order) => stopDue(run, order)),
      ];
    }),
  );

it('the steps forwards, the ways back and the places to stop are those on record', async () => {
  const rows = fc.sample(anyWork, { seed: SEEDED.seed, numRuns: CLUSTERS }).map((work) => {
    const steps = [...upgradeSteps(work), ...expand(restore, { controlPlane: work.nodes })];
    return [steps.map(lineOf), waysBack(work).flatMap(linesOf), stopsOf(steps)].map(digestOf).join(' ');
  });
  const hundreds = Array.from({ length: CLUSTERS / 100 }, (_, index) =>
    digestOf(rows.slice(index * 100, (index + 1) * 100)),
  );
  const text = `${(CLUSTERS > 100 ? hundreds : rows).join('\n')}\n`;
  await expect(text).toMatchFileSnapshot(`recorded-steps-${CLUSTERS}.txt`);
});

it('the state machine has a transition for each pair of steps forwards, and a state for each step back', () => {
  const transitions = transitionsIn(PROCEDURES);
  const works = fc.sample(anyWork, SEEDED);
  const pairs = works
    .map(stepsOf)
    .flatMap((steps) => steps.slice(1).map(({ kind }, index) => [steps[index]?.kind, kind]));
  expect(pairs.filter(([from, to]) => !transitions.get(from)?.has(to))).toEqual([]);
  const back = new Set(
    works
      .slice(0, 30)
      .flatMap(waysBack)
      .flatMap(({ steps }) => steps.map(({ kind }) => kind)),
  );
  expect([...back].filter((kind) => !STEPS[kind].traits.includes('rollback'))).toEqual([]);
});
