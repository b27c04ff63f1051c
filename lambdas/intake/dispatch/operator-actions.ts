import { namesOf } from '../../../core/api/findings.ts';
import {
  describeOperatorAction,
  type OperatorAction,
  type OperatorActionDetail,
  whyActionRefused,
} from '../../../core/api/operator-actions.ts';
import { ONLY_PLANS } from '../../../core/api/plan-only.ts';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { ERRORS, ignoring, Refused } from '../../../core/run/errors.ts';
import { isJournalled } from '../../../core/run/kinds.ts';
import { staticPodsOf } from '../../../core/run/records.ts';
import { hasEnded, lockedBy, type Run } from '../../../core/run/run.ts';
import { chooseSnapshot } from '../../../core/run/snapshots.ts';
import { findInstances, isShuttingDownOrTerminated } from '../../clients/ec2/instances.ts';
import type { Records } from '../../clients/store/records.ts';
import type { Runs } from '../../clients/store/runs.ts';
import { settingsOf } from '../../clients/store/settings.ts';
import { logger } from '../../runtime/lambda.ts';
import { ensureExecution, revokeLostLease } from './executions.ts';
import { whyRollbackRefused } from './rollback-order.ts';

/** Why replank cannot restore a snapshot of this run, whichever snapshot it is. */
async function whyNodesRuleOutRestore(records: Records) {
  const [nodes, cluster] = await Promise.all([records.controlPlane(), records.find('cluster')]);
  if (nodes.some((node) => staticPodsOf(node).length < COMPONENTS.length))
    return 'replank restores only a control plane of static pods with stacked etcd.';
  const instances = await findInstances(nodes.map(({ instanceId }) => instanceId));
  const gone = nodes.filter(
    (node) => !instances.some((each) => each.id === node.instanceId && !isShuttingDownOrTerminated(each)),
  );
  if (gone.length === 0) return cluster?.unrestorableBecause;
  return `The control plane has lost ${namesOf(gone)} since the snapshot, and replank restores only to the same nodes.`;
}

async function whyRestoreRefused(runs: Runs, run: Run, action: OperatorAction) {
  const snapshot = chooseSnapshot(await runs.recordsOf(run.id).list('snapshot'), action.snapshot);
  if (!snapshot) return `Run ${run.id} took no snapshot${action.snapshot ? ` ${action.snapshot}` : ''}.`;
  const obstacle = await whyNodesRuleOutRestore(runs.recordsOf(run.id));
  return obstacle && `${obstacle} Restore ${snapshot.url} with etcdutl, as docs/recovery.md says.`;
}

/** Returns why the action is refused, if it is. An action that restarts a finished run also locks the cluster for it again. */
async function admitAction(runs: Runs, run: Run, action: OperatorAction) {
  const deployed = await settingsOf(run.request.cluster).catch(ignoring(ERRORS.refused));
  if (deployed?.planOnly && action.verb !== 'unlock') return ONLY_PLANS;
  const refusal = whyActionRefused(action, run, run.lease === undefined);
  if (refusal || (action.verb !== 'restore' && run.state !== 'succeeded')) return refusal;
  const obstacle = await (action.verb === 'restore'
    ? whyRestoreRefused(runs, run, action)
    : whyRollbackRefused(runs, run));
  if (obstacle) return obstacle;
  const lock = await runs.takeCluster(run);
  return 'holder' in lock ? Object.values(lockedBy(lock.holder)).join(' ') : undefined;
}

/** Ends a run at its current step, which frees the cluster's lock. Nothing in the cluster changes. */
async function unlock(runs: Runs, run: Run, action: OperatorAction) {
  // Checked again, since the run may have got an execution since this message was first delivered.
  const refusal = whyActionRefused(action, run, run.lease === undefined);
  if (refusal) throw new Refused(refusal);
  const lines = [
    run.outcome?.message,
    `The run was ${run.state}, and was ended by an ${describeOperatorAction(action)}`,
  ];
  const message = lines.filter(Boolean).join('\n');
  await runs.end(run, { state: 'aborted', message }, { reason: 'unlock-ordered', lease: undefined, obeyed: action.id });
}

/** Pauses a run that is parked for an approval or a maintenance window, so that only a resume continues it. */
export async function cancelAutomaticResume(runs: Runs, run: Run, action: OperatorAction) {
  const cordons =
    run.awaiting?.what === 'drain' ? '\nThe draining nodes stay cordoned until a resume or an abort.' : '';
  const message = `The run no longer goes on by itself, because of a ${describeOperatorAction(action)}${cordons}`;
  const outcome = { state: 'parked', message } as const;
  await runs.update(run, { awaiting: undefined, reason: 'pause-ordered', outcome, obeyed: action.id });
}

type NewAction = Omit<OperatorAction, 'runId' | 'at' | 'refusal'>;

/** Writes an operator action to the journal, with the reason for refusing it if there is one. */
async function journalAction(runs: Runs, run: Run, given: NewAction) {
  const action = { ...given, runId: run.id, at: new Date().toISOString() };
  return runs.journalOf(run.request.cluster).addAction({ ...action, refusal: await admitAction(runs, run, action) });
}

/** Stores a journalled action as the run's pending action, and starts an execution if the run needs one. */
async function deliverAction(runs: Runs, run: Run, action: OperatorAction) {
  const details = { runId: run.id, cluster: run.request.cluster, refusal: action.refusal };
  logger.info(`Operator action: ${describeOperatorAction(action)}`, details);
  const records = runs.recordsOf(run.id);
  const latest = await records.find('order');
  // A redelivered action must not replace a later action.
  if (!action.refusal && (!latest || latest.at <= action.at)) {
    await records.put('order', '', action);
    if (action.verb === 'unlock' && run.obeyed !== action.id) return unlock(runs, run, action);
    if (action.verb === 'pause' && hasEnded(run) && run.awaiting) return cancelAutomaticResume(runs, run, action);
  }
  await ensureExecution(runs, run);
  if (action.refusal) throw new Refused(action.refusal);
}

/** Journals and delivers an action that replank takes by itself, in an operator's place. */
export const takeAutomaticAction = async (runs: Runs, run: Run, action: Omit<NewAction, 'by'>) =>
  deliverAction(runs, run, await journalAction(runs, run, { ...action, by: 'replank' }));

/** Handles an operator action from the queue. A redelivered action goes to the same run, and gets the same answer. */
export async function handleOperatorAction(
  runs: Runs,
  { cluster, runId, version: _, ...detail }: OperatorActionDetail & Pick<OperatorAction, 'snapshot'>,
  given: Pick<OperatorAction, 'id' | 'verb' | 'by' | 'source'>,
) {
  const earlier = await runs.journalOf(cluster).findAction(given.id);
  const id = earlier?.runId ?? runId;
  const latest = () => (given.verb === 'rollback' ? runs.toRollBackOf(cluster) : runs.lastOf(cluster));
  const found = await (id ? runs.find(id) : latest());
  if (found?.request.cluster !== cluster || !isJournalled(found)) {
    throw new Refused(`"${cluster}" has had no run${id ? ` ${id}` : ''}. Look at \`replank status\`.`);
  }
  const run = await revokeLostLease(runs, found);
  await deliverAction(runs, run, earlier ?? (await journalAction(runs, run, { ...given, ...detail })));
}
