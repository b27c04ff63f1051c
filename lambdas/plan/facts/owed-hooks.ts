import { isEqual, range, uniqWith } from 'es-toolkit';
import { hooksAt } from '../../../core/api/hooks.ts';
import { mapConcurrently } from '../../../core/concurrency.ts';
import { hooksOwedAfter, type OwedHooks } from '../../../core/procedures/owed-hooks.ts';
import type { Host } from '../../clients/run-command/host.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ClusterFacts } from './cluster-facts.ts';

/** The hooks whose point the run had reached when it last stopped going forwards, and that have not passed since. */
export async function owedHooksOf({ run, records }: StepContext, facts: ClusterFacts): Promise<OwedHooks[]> {
  const { leg } = run.position;
  const isFirstPlanOfSegment = !(await records.stepsOf(leg)).some(
    ({ step, seconds }) => step.kind === 'plan' && seconds !== undefined,
  );
  if (!facts.settings.hooks || !isFirstPlanOfSegment) return [];
  const segments = await mapConcurrently(range(leg), (each) => records.stepsOf(each));
  // A segment whose plan was blocked has no steps of its own.
  const stopped = segments.findLast((all) =>
    all.some(({ step, direction }) => direction === 'forward' && step.kind === 'verify'),
  );
  const unfinished = (stopped ?? []).flatMap(({ step, seconds }) => (seconds === undefined ? step : []));

  const [rollouts, calls] = await Promise.all([records.list('window'), records.list('hook')]);
  const hasPassed = (name: string, { instanceId }: Host) =>
    calls.some(({ hook, node, result }) => hook === name && node?.instanceId === instanceId && result === 'continue');
  const canaries = rollouts.flatMap(({ pool, canary }): OwedHooks[] =>
    canary && hooksAt(facts.settings, 'after-canary', pool).some(({ name }) => !hasPassed(name, canary))
      ? [{ hook: 'after-canary', node: canary, pool }]
      : [],
  );
  const exists = ({ node }: OwedHooks) => !node || facts.nodes.some(({ instance }) => instance.id === node.instanceId);
  return uniqWith(
    [...hooksOwedAfter(unfinished), ...canaries],
    (a, b) => a.hook === b.hook && isEqual(a.node, b.node),
  ).filter(exists);
}
