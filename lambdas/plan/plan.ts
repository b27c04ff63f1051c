import { blockersIn, type Code, capped, type Finding, finding, settle } from '../../core/api/findings.ts';
import { type Plan, planOf } from '../../core/api/plan.ts';
import { describeHop, isSameHop } from '../../core/policy/hops.ts';
import { maskText, withoutValues } from '../../core/policy/masking.ts';
import { FINISH, RESTORE_SCALING } from '../../core/procedures/route.ts';
import { when } from '../../core/procedures/sequences.ts';
import { swapsIn } from '../../core/procedures/undoing.ts';
import type { NodeRecord } from '../../core/run/records.ts';
import { type Run, secondsAt } from '../../core/run/run.ts';
import { isOutstanding } from '../../core/run/suspension.ts';
import { encrypt } from '../clients/store/encryption.ts';
import { type Consequence, done, type StepContext, type StepFunction, waiting } from '../runtime/step.ts';
import { clear } from './approval-and-window.ts';
import { inherit } from './facts/earlier-attempt.ts';
import type { Probing } from './facts/flag-probes.ts';
import { storeObjects } from './facts/objects.ts';
import { investigate } from './gather-facts.ts';
import { reportOf } from './output/report.ts';
import { checkStillHolds, reviewOf } from './output/review.ts';
import type { Work } from './planned-work.ts';
import { workFor } from './planned-work.ts';

const UNFINISHED = 'Everything that comes after the blockers below, which kept the plan from its end.';

async function conclude(context: StepContext, probing: Probing, findings: Finding[]) {
  const { run, runs, records } = context;
  const { plan: reviewedId, cluster } = run.request;
  const inherited = await inherit(context, probing);
  const openPools = (await records.list('window')).flatMap(({ pool, turns }) => (turns.length > 0 ? pool : []));
  const work = workFor(probing, inherited, run.resumedFrom !== undefined, openPools);
  // A run that had nothing to do, or was blocked, took no snapshot and sets no pace.
  const lastId = (await runs.journalOf(cluster).runWithLatestSnapshot()) ?? (await runs.lastOf(cluster))?.id;
  const earlier = lastId === undefined ? undefined : { id: lastId, steps: await runs.recordsOf(lastId).list('step') };
  const review = reviewOf(probing, findings);
  // Something, such as a patch, undoes what the hop is for, and it would be taken for ever.
  const isStuck = probing.passed && isSameHop(probing.passed, probing.hop);
  const stuck = isStuck
    ? [
        finding(
          'cannot-plan',
          cluster,
          `The hop to ${describeHop(probing.hop)} is done, and still due.`,
          "Look for a patch that sets etcd's image or flags.",
        ),
      ]
    : [];
  // A run that has begun has moved things itself.
  const hasBegun = (run.noReturn.cluster ?? run.reached) !== undefined || (await records.list('swap')).length > 0;
  const stale =
    reviewedId && !hasBegun
      ? [...checkStillHolds(reviewedId, (await runs.recordsOf(reviewedId).plan())?.review, review)]
      : [];
  const unused = (run.intent.override ?? []).map((id) =>
    finding('override-unused', id, 'No blocker has this id.', 'Check its spelling, or leave it out.'),
  );
  return {
    ...inherited,
    ...work,
    review,
    hasBegun,
    stale: [...stale, ...stuck],
    unused,
    report: reportOf(probing, work, run.onFailure, earlier),
  };
}

function outcomeOf({ request, resumedFrom }: Run, { findings, changes }: Plan, to: string): Run['outcome'] {
  const blockers = blockersIn(findings).map(({ subject, message, remedy }) =>
    `${subject}: ${message}${message.includes('\n') ? '\n' : ' '}${remedy}`.slice(0, 2000),
  );
  if (blockers.length > 0) {
    const more = blockers.length > 5 ? ['And more, which the plan lists.'] : [];
    const end = resumedFrom ? 'Nothing more was changed.' : 'Nothing was changed.';
    return { state: resumedFrom ?? 'blocked', message: [...blockers.slice(0, 5), ...more, end].join('\n') };
  }
  const drift = findings.filter(({ code }) => code === 'kubelet-config-drift' || code === 'ami-not-applied');
  const nothing = [`${request.cluster} is at ${to} already.`, ...drift.slice(0, 5).map(({ message }) => message)].join(
    '\n',
  );
  if (request.planOnly)
    return { state: 'planned', message: changes.length > 0 ? `${changes.length} changes, and no blocker.` : nothing };
  return changes.length > 0 || resumedFrom ? undefined : { state: 'succeeded', message: nothing };
}

/** What a cluster shows for a moment after the upheaval that a resume may follow at once. */
const PASSING: string[] = [
  'api-unreachable',
  'node-not-ready',
  'addon-unhealthy',
  'target-unhealthy',
  'mirror-pod-stale',
  'component-unhealthy',
  'webhook-down',
  'system-pod-unhealthy',
] satisfies Code[];
const SETTLING_SECONDS = 90;

async function journalOverrides({ run, runs }: StepContext, findings: Finding[]) {
  const journal = runs.journalOf(run.request.cluster);
  for (const { id, message } of findings.filter(({ overridden }) => overridden)) {
    await journal.addOverride({
      runId: run.id,
      finding: id,
      message,
      by: run.requestedBy,
      at: new Date().toISOString(),
    });
  }
}

/** Patches and pod templates may hold passwords. An annotation that kubeadm has removed is still needed to go back. */
async function storeWork({ records }: StepContext, { nodes, templates }: Work) {
  const earlier = new Map((await records.list('node')).map(({ instanceId, criSocket }) => [instanceId, criSocket]));
  const stored = nodes.map(
    async (node): Promise<[string, NodeRecord]> => [
      node.instanceId,
      {
        ...node,
        criSocket: node.criSocket ?? earlier.get(node.instanceId),
        patchFiles: node.patchFiles && (await encrypt(node.patchFiles)),
      },
    ],
  );
  await records.putAll('node', await Promise.all(stored));
  for (const [digest, { json }] of templates) await records.put('template', digest, { json: await encrypt(json) });
}

export const plan: StepFunction = async (context) => {
  const { run, records } = context;
  const { to = run.to, probing, secrets, ...known } = await investigate(context);
  const work = probing && (await conclude(context, probing, known.findings));
  const found = [...(work?.stale ?? []), ...known.findings];
  const unused = work?.unused.filter(({ subject }) => !blockersIn(found).some(({ id }) => id === subject)) ?? [];
  const findings = withoutValues(settle([...found, ...unused], run.intent.override), secrets).map((each) => ({
    ...each,
    message: maskText(each.message),
  }));

  const blockers = blockersIn(findings);
  const [first] = blockers;
  if (
    first &&
    run.resumedFrom &&
    secondsAt(run.position) < SETTLING_SECONDS &&
    blockers.every(({ code }) => PASSING.includes(code))
  ) {
    return waiting(`${first.subject}: ${first.message}`);
  }
  const shown: Plan = {
    ...planOf(capped(findings)),
    unchecked: [UNFINISHED],
    ...(work && withoutValues(work.report, secrets)),
    review: first ? undefined : work?.review,
  };
  const outcome = outcomeOf(run, shown, to);
  const note = `${shown.changes.length} changes${run.intent.to && run.intent.to !== to ? `, to ${to}` : ''}${shown.hops.length > 1 ? `, in ${shown.hops.length} hops` : ''}`;
  await records.putPlan(shown);
  const end = async (consequence: Consequence) => {
    // Auto Scaling stays suspended from one hop to the next, and for as long as a run is halted.
    const suspensions = consequence.outcome?.state === 'halted' ? [] : await records.list('suspension');
    const steps = [...when(suspensions.some(isOutstanding), RESTORE_SCALING), FINISH];
    await records.putSteps(run.position, steps, run.position.index + 1);
    return done(note, { ...consequence, to });
  };
  if (!probing || !work || outcome) return end({ outcome, reason: first ? 'plan-blocked' : 'up-to-date' });
  const clearance = await clear(context, work.review.digest, work.hasBegun);
  if (clearance.outcome) return end(clearance);
  // A repeat of this step would no longer see why the run cannot go back, once the swaps have been let go.
  if (work.noReturn.cluster && !run.noReturn.cluster)
    return waiting('the run is past its point of no return', undefined, {
      noReturn: work.noReturn,
      hasOldManifests: false,
    });

  await journalOverrides(context, findings);
  // In this order, so that each record is whole before another leads to it.
  await records.putAll('swap', work.swaps);
  await storeWork(context, work);
  if (probing.objects) await storeObjects(records, probing.objects);
  const { namedTag } = probing.stops.find(({ version }) => version === probing.hop.to) ?? {};
  if (namedTag) await context.runs.journalOf(run.request.cluster).noteEtcdTag(probing.hop.to, namedTag);
  await records.put('cluster', '', work.cluster);
  await records.putSteps(run.position, work.steps, run.position.index + 1);
  // A new hop has a way back of its own, as far as where the last one ended.
  const past = probing.passed ? { reached: describeHop(probing.passed), noReturn: {} } : { noReturn: work.noReturn };
  return done(note, {
    ...past,
    ...clearance,
    to,
    hop: probing.hop,
    via: probing.via,
    hasOldManifests: work.isReversible && (work.manifests.size > 0 || work.steps.some(({ phase }) => swapsIn(phase))),
    resumedFrom: run.resumedFrom && 'parked',
  });
};
