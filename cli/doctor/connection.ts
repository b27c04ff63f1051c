/** The part of `doctor` that is a run: its request takes an upgrade's path, and its stage tests the cluster. */
import { listNames } from '../../core/api/findings.ts';
import { STATE_MACHINE_ROLE } from '../../core/api/role-check.ts';
import type { Connection } from '../deployment.ts';
import { DispatcherTimeout, requestAndFollow } from '../follow.ts';
import { failed, ok, skipped } from './results.ts';

/** If any of these roles lacks a permission, the request never finishes. */
const REQUIRED_ROLES = ['dispatch', 'accept', 'doctor', 'finish', STATE_MACHINE_ROLE];

const name = 'workflow';

const NOT_STARTED = failed(
  name,
  'The request was queued, and no run had started after three minutes.',
  "Check that the dispatcher's event source mapping is enabled, and that its role has sqs:ReceiveMessage, sqs:DeleteMessage and sqs:GetQueueAttributes. Then look in the dead-letter queue and the dispatcher's log.",
);

/** `deniedRoles` are the roles that are known to lack a permission. */
export async function checkConnection(connection: Connection, cluster: string, deniedRoles: string[]) {
  const needed = REQUIRED_ROLES.filter((role) => deniedRoles.includes(role));
  if (needed.length > 0)
    return [skipped(name, `The checks of the cluster need the permissions of the role of ${listNames(needed)}.`)];
  try {
    const { run } = await requestAndFollow(connection, { cluster, diagnoseOnly: true });
    const diagnosis = await connection.runs.recordsOf(run.id).find('diagnosis');
    if (!diagnosis) throw new Error(`The diagnosis itself failed: ${run.errors.join('\n')}`);
    return [...diagnosis.checks, ok(name, 'A request went through the queue and the state machine.')];
  } catch (error) {
    if (error instanceof DispatcherTimeout) return [NOT_STARTED];
    throw error;
  }
}
