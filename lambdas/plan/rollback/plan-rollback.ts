/** The first step in the rollback of a run that had succeeded. It plans the rest, and waits for an approval and a window. */

import { sumBy } from 'es-toolkit';
import { capFindings, namesOf } from '../../../core/api/findings.ts';
import type { HookPoint } from '../../../core/api/hooks.ts';
import { overridesOf } from '../../../core/api/overrides.ts';
import { notRehearsed, Plan } from '../../../core/api/plan.ts';
import { kindOfChange } from '../../../core/api/scope.ts';
import { digestOfValue } from '../../../core/kubeadm/manifest.ts';
import { onlyIf } from '../../../core/lists.ts';
import { downtimeOf, estimatorFor } from '../../../core/procedures/estimate.ts';
import { orderOfRollback } from '../../../core/procedures/order-of-work.ts';
import {
  changesOfRollback,
  crossesMinor,
  staysAsItIs,
  UNSUPPORTED_DOWNGRADE,
  whyTooLateToRollBack,
} from '../../../core/procedures/rollback/after-success.ts';
import { FINISH, type Step } from '../../../core/procedures/steps.ts';
import { rollbackToStop } from '../../../core/procedures/stopping.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { isControlPlane } from '../../../core/run/records.ts';
import { lockedBy } from '../../../core/run/run.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { listNodes } from '../../clients/kubernetes/nodes.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import { readRunProgress } from '../../clients/store/run-progress.ts';
import { watchControlPlane } from '../../control-plane/node-reports.ts';
import { managedNodes } from '../../nodes/managed-nodes.ts';
import { done, type RunUpdate, type StepFunction } from '../../runtime/step.ts';
import { checkApprovalAndWindow } from '../approval-and-window.ts';
import { describeBlockers } from '../output/outcome.ts';
import { hooksOf } from '../output/report.ts';
import { reviewOfFacts } from '../output/review.ts';
import { journalOverrides, withOverrides } from '../overrides.ts';
import { checkRehearsal, checkRollback, checkSkew, type RollbackFacts } from './checks.ts';
import { checkWorkers, spareWorkers, workersOf } from './workers.ts';

const HOOKS_OF_ROLLBACK: HookPoint[] = ['before-drain', 'after-node-ready', 'after-run'];

async function reportOfRollback({ run, records, progress, steps, plans }: RollbackFacts) {
  const pace = estimatorFor(await records.list('step'), progress.nodes, 0);
  const changes = changesOfRollback(run, progress, plans);
  const order = orderOfRollback(steps, pace);
  const apiDowntimeSeconds = downtimeOf(steps, progress.nodes.filter(isControlPlane), pace);
  const estimate = { seconds: sumBy(order, ({ seconds }) => seconds), apiDowntimeSeconds, basis: run.id };
  return {
    changes,
    order,
    estimate,
    hooks: hooksOf(run.settings.hooks?.filter(({ at }) => HOOKS_OF_ROLLBACK.includes(at))),
  };
}

export const planRollback: StepFunction = async (context) => {
  const { run, runs, records } = context;
  const goOnWith = async (steps: Step[], update: RunUpdate) => {
    await records.putSteps(run.position, steps, run.position.index + 1);
    return done(undefined, update);
  };
  // The run had released its lock, and another run may have been taking it at the same moment.
  const claim = await runs.takeCluster(run);
  if ('holder' in claim) throw new StepFailed(lockedBy(claim.holder).message);

  const recorded = await readRunProgress(records, run);
  const tooLate = whyTooLateToRollBack(run, Date.now());
  if (tooLate) throw new StepFailed(`${tooLate.message} ${tooLate.remedy}`);
  const reports = await watchControlPlane(new Hosts(run, records), recorded.nodes.filter(isControlPlane));
  const progress = { ...recorded, currentStep: undefined, reports };
  const { steps, ...outcome } = rollbackToStop('rollback', progress);
  const api = await connect(run);
  const facts = { ...context, progress, steps, plans: await records.plans(), nodes: await managedNodes(run, api) };
  const { reverted, spared } = await workersOf(facts);
  const rehearsed = await records.find('rehearsed', String(run.position.leg));
  const findings = withOverrides(run, [
    ...checkRehearsal(facts, rehearsed),
    ...checkSkew(facts, await listNodes(api), reverted),
    ...(await checkRollback(facts)),
    ...(await checkWorkers(facts, api, reverted)),
  ]);

  const report = await reportOfRollback(facts);
  const blockers = describeBlockers(findings);
  const subject = { rollbackOf: run.id, override: run.intent.override, ignoreWindows: run.intent.ignoreWindows };
  const review = reviewOfFacts(subject, {
    "the cluster's settings": digestOfValue(run.settings),
    'the steps': digestOfValue(steps),
  });
  await records.putPlan(
    Plan.parse({
      ...report,
      unchecked: rehearsed?.unchecked,
      rehearsal: rehearsed?.summary ?? notRehearsed('The API servers keep their minor.'),
      findings: capFindings(findings),
      review: blockers.length > 0 ? undefined : review,
    }),
  );
  if (blockers.length > 0)
    return goOnWith([FINISH], { outcome: staysAsItIs(run, blockers), reason: 'rollback-blocked' });
  const approval = await checkApprovalAndWindow(context, review.digest, false);
  if (approval.outcome) return goOnWith([FINISH], approval);

  await journalOverrides(context, findings);
  await spareWorkers(context, spared);
  const stay = onlyIf(
    spared.length > 0,
    `These nodes joined after the run, so they keep their kubelet and its configuration: ${namesOf(spared)}.`,
  );
  return goOnWith(steps, {
    ...approval,
    kind: kindOfChange(run.intent),
    plannedOverrides: overridesOf(run),
    hop: run.hop && { ...run.hop, isDone: false },
    outcome: {
      ...outcome,
      message: [outcome.message, ...stay, ...onlyIf(crossesMinor(progress), UNSUPPORTED_DOWNGRADE)].join('\n'),
    },
  });
};
