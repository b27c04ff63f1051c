import { Hosts } from '../../hosts/hosts.ts';
import { connect } from '../../kubernetes/api.ts';
import { NotYet, StepFailed } from '../../model/errors.ts';
import { blocker, blockersIn, type Finding } from '../../model/plan.ts';
import { FINISH } from '../../model/route.ts';
import { holdsCluster, lockedBy, type Run, secondsAt } from '../../model/run.ts';
import { done, type StepContext, type StepFunction, waiting } from '../../stage/step.ts';
import { CHECKS } from './checks/index.ts';
import { inherit } from './inheritance.ts';
import { inspect } from './inspection.ts';
import { render } from './rendering.ts';
import { survey } from './survey.ts';
import { workFor } from './work.ts';

/** Findings after which nodes cannot be asked, or after which there is no point in rendering. */
const ENDS_SURVEY = ['node-without-instance', 'agent-offline'];
const ENDS_INSPECTION = ['downgrade', 'skipped-minor', 'target-too-old'];

/** Learns what it can, adding to `findings` as it goes, and returns the work if it gets that far. */
async function examine(context: StepContext, findings: Finding[]) {
  const { run, runs, records } = context;
  const check = <Facts>(checks: ((facts: Facts) => Iterable<Finding>)[], facts: Facts, endedBy: string[] = []) => {
    findings.push(...checks.flatMap((each) => [...each(facts)]));
    return !findings.some(({ code }) => endedBy.includes(code));
  };

  const last = await runs.lastOf(run.request.cluster);
  if (last && last.id !== run.id && holdsCluster(last)) {
    const { message, remedy } = lockedBy(last);
    findings.push(blocker('cluster-locked', run.request.cluster, message, remedy));
    return undefined;
  }

  const surveyed = await survey(await connect(run), run).catch((error: unknown) => {
    if (!(error instanceof NotYet)) throw error;
    const remedy =
      'Check that the endpoint is up and reachable, and that the credential is the one from `replank rbac`.';
    findings.push(blocker('api-unreachable', run.request.cluster, `replank ${error.message}.`, remedy));
  });
  if (!surveyed || !check(CHECKS.survey, surveyed, ENDS_SURVEY)) return undefined;

  const hosts = new Hosts(run, records);
  const inspection = await inspect(hosts, surveyed);
  if (!check(CHECKS.inspection, inspection, ENDS_INSPECTION)) return undefined;

  // Noted first, so that a plan that fails half way still knows where it has left a staging folder.
  await records.put('staging', '', { hosts: inspection.controlPlane.map(({ host }) => host) });
  const rendering = await render(hosts, inspection);
  check(CHECKS.rendering, rendering);
  const { manifests, ...inherited } = await inherit(context, rendering);
  return { ...inherited, ...workFor(rendering, manifests, run.resumedFrom !== undefined) };
}

function outcomeOf({ request, resumedFrom }: Run, findings: Finding[], changes: number): Run['outcome'] {
  const blockers = blockersIn(findings).map(({ subject, message, remedy }) => `${subject}: ${message} ${remedy}`);
  if (blockers.length > 0) {
    const more = blockers.length > 5 ? [`And ${blockers.length - 5} more.`] : [];
    const end = resumedFrom ? 'Nothing more was changed.' : 'Nothing was changed.';
    return { state: resumedFrom ?? 'blocked', message: [...blockers.slice(0, 5), ...more, end].join('\n') };
  }
  const nothing = `${request.cluster} is at ${request.to} already.`;
  if (request.planOnly)
    return { state: 'planned', message: changes > 0 ? `${changes} changes, and no blocker.` : nothing };
  return changes > 0 || resumedFrom ? undefined : { state: 'succeeded', message: nothing };
}

/** What a cluster shows for a moment after the upheaval that a resume may follow at once. */
const PASSING = [
  'api-unreachable',
  'node-not-ready',
  'addon-unhealthy',
  'target-unhealthy',
  'mirror-pod-stale',
  'component-unhealthy',
];
const SETTLING_SECONDS = 90;

export const plan: StepFunction = async (context) => {
  const { run, records } = context;
  const findings: Finding[] = [];
  const work = await examine(context, findings).catch((error: unknown) => {
    if (!(error instanceof StepFailed)) throw error;
    findings.push(blocker('cannot-plan', run.request.cluster, error.message, 'Put that right, and plan again.'));
    return undefined;
  });
  const [first, ...others] = blockersIn(findings);
  if (
    first &&
    run.resumedFrom &&
    secondsAt(run.position) < SETTLING_SECONDS &&
    [first, ...others].every(({ code }) => PASSING.includes(code))
  ) {
    return waiting(`${first.subject}: ${first.message}`);
  }

  const changes = work?.changes ?? [];
  const outcome = outcomeOf(run, findings, changes.length);
  const note = `${changes.length} changes`;
  await records.put('plan', '', { changes, findings });
  if (!work || outcome) {
    await records.putSteps(run.position, [FINISH], run.position.index + 1);
    return done(note, { outcome });
  }
  // A repeat of this step would no longer see why the run cannot go back, once the swaps have been let go.
  if (work.noReturn.cluster && !run.noReturn.cluster)
    return waiting('the run is past its point of no return', undefined, { noReturn: work.noReturn });
  // In this order, so that each record is whole before another leads to it.
  await records.putAll('swap', work.swaps);
  await records.putAll(
    'node',
    work.nodes.map((node) => [node.instanceId, node]),
  );
  await records.put('cluster', '', work.cluster);
  await records.putSteps(run.position, work.steps, run.position.index + 1);
  return done(note, {
    resumedFrom: run.resumedFrom && 'parked',
    noReturn: work.noReturn,
  });
};
