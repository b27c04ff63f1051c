import { blockersIn, capFindings, type Finding, type FindingCode, finding } from '../../core/api/findings.ts';
import { overridesOf } from '../../core/api/overrides.ts';
import { type Plan, planOf } from '../../core/api/plan.ts';
import { BY_CHANNEL } from '../../core/api/request.ts';
import { asksForChange } from '../../core/api/scope.ts';
import { counted } from '../../core/counted.ts';
import { describeHop, type Hop, isSameHop } from '../../core/policy/hops.ts';
import { maskText, withoutValues } from '../../core/policy/masking.ts';
import { onlyPlan } from '../../core/procedures/procedures.ts';
import { expand } from '../../core/procedures/sequence.ts';
import type { NodeRecord } from '../../core/run/records.ts';
import { poolNodesKey } from '../../core/run/records.ts';
import { secondsAt } from '../../core/run/run.ts';
import { isOutstanding } from '../../core/run/suspension.ts';
import { encrypt, encryptJson } from '../clients/store/encryption.ts';
import { done, type RunUpdate, type StepContext, type StepFunction, waiting } from '../runtime/step.ts';
import { checkApprovalAndWindow } from './approval-and-window.ts';
import { readEarlierAttempt } from './facts/earlier-attempt.ts';
import type { PlanFacts } from './facts/flag-probes.ts';
import { storeObjects } from './facts/objects.ts';
import { owedHooksOf } from './facts/owed-hooks.ts';
import { plannedRunOf } from './facts/planned-run.ts';
import { gatherFacts } from './gather-facts.ts';
import { whileDraining } from './long-drains.ts';
import { outcomeOf } from './output/outcome.ts';
import { asPresentState, saveReadingOfNodes } from './output/present-state.ts';
import { reportOf } from './output/report.ts';
import { checkStillHolds, reviewOf } from './output/review.ts';
import { journalOverrides, unusedOverrides, withOverrides } from './overrides.ts';
import { rehearsalFor } from './planned-rehearsal.ts';
import { type PlannedWork, workFor } from './planned-work.ts';

const UNFINISHED = 'Everything that comes after the blockers below, which kept the plan from its end.';

/** If a finished hop is due again, something such as a patch undoes it, and the run would repeat the hop for ever. */
function* checkHopIsNew({ cluster, hop, previousHop }: PlanFacts): Iterable<Finding> {
  if (!previousHop || !isSameHop(previousHop, hop)) return;
  const message = `The hop to ${describeHop(hop)} is done, but the cluster still needs it.`;
  yield finding('cannot-plan', cluster, message, "Look for a patch that sets etcd's image or flags.");
}

/** A channel would otherwise repeat a failed upgrade at each of its times, and undo an operator's rollback. */
async function checkChannelMayUpgrade({ run, runs }: StepContext, { cluster, to }: PlanFacts) {
  const last = run.requestedBy === BY_CHANNEL ? await runs.journalOf(cluster).endOfUpgrade(to) : undefined;
  if (!last || last.state === 'succeeded') return [];
  const message = `Run ${last.runId} to ${to} ended as ${last.state}, so the channel does not try that version again.`;
  const remedy = `Run \`replank apply ${cluster} --to ${to}\` once the cause is fixed, or wait for a newer patch.`;
  return [finding('version-taken-back', cluster, message, remedy)];
}

/** Turns complete facts into the steps, the report and the review, and the findings that depend on those. */
async function buildPlan(context: StepContext, facts: PlanFacts, findings: Finding[], secrets: string[]) {
  const { run, runs, records } = context;
  const { plan: reviewedId, cluster } = run.request;
  const planned = await plannedRunOf(context);
  const earlierAttempt = await readEarlierAttempt(planned, facts);
  const openRollouts = (await planned.records.list('window')).filter(({ turns }) => turns.length > 0);
  const isResumed = run.resumedFrom ?? run.request.resumeOf;
  const leftovers = isResumed && { openRollouts, owedHooks: await owedHooksOf(context, facts) };
  const { rehearsal, whyNotRehearsed } = rehearsalFor(facts, findings, secrets);
  const work = workFor(facts, earlierAttempt, rehearsal !== undefined, leftovers || undefined);
  // The estimate uses the timings of the latest upgrade with a snapshot. A run that was blocked or had nothing to do took
  // none.
  const lastId = (await runs.journalOf(cluster).runWithLatestSnapshot('upgrade')) ?? (await runs.lastOf(cluster))?.id;
  const earlier = lastId === undefined ? undefined : { id: lastId, steps: await runs.recordsOf(lastId).list('step') };
  const review = reviewOf(facts, findings);
  // A run that has begun has changed the facts itself, so they are no longer compared with the reviewed plan.
  const hasBegun = await records.hasBegun(run);
  const stale =
    reviewedId && !hasBegun
      ? [...checkStillHolds(reviewedId, (await runs.recordsOf(reviewedId).plan())?.review, review)]
      : [];
  return {
    ...earlierAttempt,
    ...work,
    review,
    hasBegun,
    blockers: [...stale, ...checkHopIsNew(facts), ...(hasBegun ? [] : await checkChannelMayUpgrade(context, facts))],
    rehearsal,
    report: reportOf(facts, work, run.onFailure, whyNotRehearsed, earlier),
  };
}

/** Blockers that a cluster may show briefly after a failure or a rollback. A resumed run waits for them to clear. */
const TRANSIENT: string[] = [
  'api-unreachable',
  'node-not-ready',
  'addon-unhealthy',
  'target-unhealthy',
  'mirror-pod-stale',
  'component-unhealthy',
  'webhook-down',
  'system-pod-unhealthy',
] satisfies FindingCode[];
const SETTLING_SECONDS = 90;

/**
 * Patches and pod templates may hold passwords, so they are encrypted. A node's CRI socket is kept from the earlier
 * record, since a rollback needs the annotation even after kubeadm has removed it.
 */
async function storeWork({ records }: StepContext, { nodes, templates, poolNodes }: PlannedWork, { to }: Hop) {
  await records.putAll(
    'pool-nodes',
    poolNodes.map((each) => [poolNodesKey(to, each.pool), each]),
  );
  const earlier = new Map((await records.list('node')).map(({ instanceId, criSocket }) => [instanceId, criSocket]));
  const stored = nodes.map(async (node): Promise<[string, NodeRecord]> => {
    const criSocket = node.criSocket ?? earlier.get(node.instanceId);
    return [node.instanceId, { ...node, criSocket, patchFiles: node.patchFiles && (await encrypt(node.patchFiles)) }];
  });
  await records.putAll('node', await Promise.all(stored));
  for (const { digest, json } of templates) await records.put('template', digest, { json: await encrypt(json) });
}

export const plan: StepFunction = async (context) => {
  const { run, records } = context;
  const { to = run.to, facts, secrets, certificates = [], ...gathered } = await gatherFacts(context);
  const work = facts && (await buildPlan(context, facts, gathered.findings, secrets));
  const found = [...(work?.blockers ?? []), ...gathered.findings];
  const report = work && (asksForChange(run.intent) ? work.report : asPresentState(work.report));
  const unused = work ? unusedOverrides(run, found) : [];
  const findings = withoutValues(withOverrides(run, [...found, ...unused]), secrets).map((each) => ({
    ...each,
    message: maskText(each.message),
  }));

  const blockers = blockersIn(findings);
  const [first] = blockers;
  const isSettling = run.resumedFrom && secondsAt(run.position) < SETTLING_SECONDS;
  if (first && isSettling && blockers.every(({ code }) => TRANSIENT.includes(code)))
    return waiting(`${first.subject}: ${first.message}`);
  const shown: Plan = {
    ...planOf(capFindings(findings)),
    unchecked: [UNFINISHED],
    certificates,
    ...(report && withoutValues(report, secrets)),
    review: first ? undefined : work?.review,
  };
  const outcome = outcomeOf(run, shown, to);
  const note = `${counted(shown.changes.length, 'change')}${run.intent.to && run.intent.to !== to ? `, to ${to}` : ''}${shown.hops.length > 1 ? `, in ${shown.hops.length} hops` : ''}`;
  await Promise.all([records.putPlan(shown), facts && saveReadingOfNodes(context, shown)]);
  // A plan reports all that it can. A run that is blocked anyway is not held up for a rehearsal.
  const rehearsal = !first || run.kind === 'plan' ? work?.rehearsal : undefined;
  if (rehearsal) await records.put('rehearsal', '', await encryptJson({ ...rehearsal, planIndex: run.position.index }));
  const end = async (consequence: RunUpdate) => {
    // Auto Scaling processes stay suspended from one hop to the next, and for as long as a run is halted.
    const suspensions = consequence.outcome?.state === 'halted' ? [] : await records.list('suspension');
    const steps = expand(onlyPlan, {
      rehearses: rehearsal !== undefined,
      hasSuspendedScaling: suspensions.some(isOutstanding),
    });
    await records.putSteps(run.position, steps.slice(1), run.position.index + 1);
    return done(note, { ...consequence, to });
  };
  const reason = first ? 'plan-blocked' : shown.changes.length > 0 ? 'changes-found' : 'up-to-date';
  if (!facts || !work || outcome) return end(await whileDraining(context, { outcome, reason }));
  const approvalCheck = await checkApprovalAndWindow(context, work.review.digest, work.hasBegun);
  if (approvalCheck.outcome) return end(approvalCheck);
  // The point of no return is saved first. Once the swaps are marked as undone, a retry could no longer see its reason.
  if (work.noReturn.cluster && !run.noReturn.cluster)
    return waiting('the run is past its point of no return', undefined, {
      noReturn: work.noReturn,
      hasOldManifests: false,
    });

  await journalOverrides(context, findings);
  // Each record is written before the records that refer to it.
  await records.putAll('swap', work.swaps);
  await storeWork(context, work, facts.hop);
  if (facts.objects) await storeObjects(records, facts.objects);
  const { namedTag } = facts.pathVersions.find(({ version }) => version === facts.hop.to) ?? {};
  if (namedTag) await context.runs.journalOf(run.request.cluster).saveEtcdTag(facts.hop.to, namedTag);
  await records.put('cluster', '', work.cluster);
  await records.putSteps(run.position, work.steps, run.position.index + 1);
  // A new hop can be rolled back again, but only to where the previous hop ended.
  const rollbackLimit = facts.previousHop
    ? { reached: describeHop(facts.previousHop), noReturn: {} }
    : { noReturn: work.noReturn };
  return done(note, {
    ...rollbackLimit,
    ...approvalCheck,
    to,
    hop: facts.hop,
    plannedOverrides: overridesOf(run),
    via: facts.via,
    hasOldManifests: work.isReversible && !work.steps.some(({ phase }) => phase === 'replacement'),
    resumedFrom: run.resumedFrom && 'parked',
  });
};
