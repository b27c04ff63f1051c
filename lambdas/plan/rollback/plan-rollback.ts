/** The first step in the rollback of a run that had succeeded. It plans the rest, and waits for an approval and a window. */

import { partition, sumBy } from 'es-toolkit';
import { capFindings } from '../../../core/api/findings.ts';
import { Plan } from '../../../core/api/plan.ts';
import { poolNamed } from '../../../core/api/pool.ts';
import { kindOfChange } from '../../../core/api/scope.ts';
import { groupBy } from '../../../core/grouping.ts';
import { digestOfValue } from '../../../core/kubeadm/manifest.ts';
import { onlyIf } from '../../../core/lists.ts';
import { mustBeDowngraded } from '../../../core/policy/outdated-nodes.ts';
import { downtimeOf, estimatorFor, outlineOfRollback } from '../../../core/procedures/estimate.ts';
import {
  changesOfRollback,
  staysAsItIs,
  whyTooLateToRollBack,
} from '../../../core/procedures/rollback/after-success.ts';
import { versionChangeOf } from '../../../core/procedures/rollback/progress.ts';
import { FINISH, type Step } from '../../../core/procedures/steps.ts';
import { rollbackToStop } from '../../../core/procedures/stopping.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { isControlPlane, poolNodesKey } from '../../../core/run/records.ts';
import { hopVersionOf, lockedBy } from '../../../core/run/run.ts';
import { type Api, connect } from '../../clients/kubernetes/api.ts';
import type { Node } from '../../clients/kubernetes/nodes.ts';
import { listPdbs, listPods } from '../../clients/kubernetes/workloads.ts';
import { Hosts } from '../../clients/run-command/hosts.ts';
import { readRunProgress } from '../../clients/store/run-progress.ts';
import { watchControlPlane } from '../../control-plane/node-reports.ts';
import { managedNodes } from '../../nodes/managed-nodes.ts';
import { done, type RunUpdate, type StepContext, type StepFunction } from '../../runtime/step.ts';
import { checkApprovalAndWindow } from '../approval-and-window.ts';
import { checkDrains } from '../checks/drains.ts';
import { namesOf } from '../list-names.ts';
import { describeBlockers } from '../output/outcome.ts';
import { hooksOf } from '../output/report.ts';
import { reviewOfFacts } from '../output/review.ts';
import { journalOverrides, withOverrides } from '../overrides.ts';
import { checkRollback, type RollbackFacts } from './checks.ts';

/** The workers that the rollback takes back, and those of an in-place pool that joined since and so have no older kubelet. */
async function workersOf({ run, records, progress, steps, nodes }: RollbackFacts) {
  const change = versionChangeOf(progress.nodes);
  const changed = new Set(
    (await records.list('pool-nodes', poolNodesKey(hopVersionOf(run), ''))).flatMap((each) => each.changed),
  );
  const recorded = new Set(progress.nodes.map(({ uid }) => uid));
  const due = nodes.filter(
    ({ pool, kubelet, instance }) =>
      steps.some((step) => step.reverts && step.pool === pool) &&
      (changed.has(instance.id) ||
        (change !== undefined && mustBeDowngraded(kubelet, { ...change, to: hopVersionOf(run) }))),
  );
  const [reverted, spared] = partition(
    due,
    ({ pool = '', uid, instance }) =>
      poolNamed(run.settings.pools, pool).strategy === 'replace' || recorded.has(uid) || changed.has(instance.id),
  );
  return { reverted, spared };
}

async function spareWorkers({ run, records }: StepContext, spared: RollbackFacts['nodes']) {
  for (const [pool, nodes] of groupBy(spared, (node) => [node.pool ?? ''])) {
    const lists = (await records.poolNodes(run, pool)) ?? { pool, due: [], changed: [] };
    const ids = nodes.map(({ instance }) => instance.id);
    await records.put('pool-nodes', poolNodesKey(hopVersionOf(run), pool), { ...lists, spared: ids });
  }
}

/** The pods on the nodes that go back can be evicted. */
async function checkDrainsOf({ run, steps }: RollbackFacts, api: Api, workers: Node[]) {
  const names = new Set([
    ...workers.map(({ name }) => name),
    ...steps.flatMap(({ kind, node }) => (kind === 'drain' && node?.name) || []),
  ]);
  const [pods, budgets] = await Promise.all([listPods(api), listPdbs(api)]);
  const evicted = pods.filter(
    (pod) => names.has(pod.node) && !pod.belongsToNode && !pod.finished && !pod.gracePeriodEndsAt,
  );
  return [...checkDrains({ evicted, budgets, settings: run.settings })];
}

async function reportOfRollback({ run, records, progress, steps }: RollbackFacts) {
  const hasBalancer = progress.nodes.some(({ controlPlane }) => controlPlane?.targets.length);
  const pace = estimatorFor(await records.list('step'), hasBalancer, 0);
  const changes = changesOfRollback(run, progress, await records.plans());
  const order = outlineOfRollback(steps, pace);
  const apiDowntimeSeconds = downtimeOf(steps, progress.nodes.filter(isControlPlane), pace);
  const estimate = { seconds: sumBy(order, ({ seconds }) => seconds), apiDowntimeSeconds, basis: run.id };
  return {
    changes,
    order,
    estimate,
    hooks: hooksOf(run.settings).filter(({ at }) => /^(before-drain|after-node|after-run)/.test(at)),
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
  const tooLate = whyTooLateToRollBack(run, recorded, Date.now());
  if (tooLate) throw new StepFailed(`${tooLate.message} ${tooLate.remedy}`);
  const reports = await watchControlPlane(new Hosts(run, records), recorded.nodes.filter(isControlPlane));
  const progress = { ...recorded, currentStep: undefined, reports };
  const { steps, ...outcome } = rollbackToStop('rollback', progress);
  const api = await connect(run);
  const facts = { ...context, progress, steps, nodes: await managedNodes(run, api) };
  const { reverted, spared } = await workersOf(facts);
  const findings = withOverrides(run, [
    ...(await checkRollback(facts)),
    ...(await checkDrainsOf(facts, api, reverted)),
  ]);

  const report = await reportOfRollback(facts);
  const blockers = describeBlockers(findings);
  const subject = { rollbackOf: run.id, override: run.intent.override, ignoreWindows: run.intent.ignoreWindows };
  const review = reviewOfFacts(subject, {
    "the cluster's settings": digestOfValue(run.settings),
    'the steps': digestOfValue(steps),
  });
  await records.putPlan(
    Plan.parse({ ...report, findings: capFindings(findings), review: blockers.length > 0 ? undefined : review }),
  );
  if (blockers.length > 0)
    return goOnWith([FINISH], { outcome: staysAsItIs(run, blockers), reason: 'rollback-blocked' });
  const approval = await checkApprovalAndWindow(context, review.digest, false);
  if (approval.outcome) return goOnWith([FINISH], approval);

  await journalOverrides(context, findings);
  await spareWorkers(context, spared);
  const stay = onlyIf(
    spared.length > 0,
    `${namesOf(spared)} joined after the run, and keeps its kubelet, since it has no older one.`,
  );
  return goOnWith(steps, {
    ...approval,
    kind: kindOfChange(run.intent),
    hop: run.hop && { ...run.hop, isDone: false },
    outcome: { ...outcome, message: [outcome.message, ...stay].join('\n') },
  });
};
