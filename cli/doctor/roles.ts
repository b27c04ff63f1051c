/** The part of `doctor` that checks the deployment: each role's permissions, the bucket and Run Command. */
import type { LambdaClient } from '@aws-sdk/client-lambda';
import { compact, partition } from 'es-toolkit';
import { STAGE_NAMES } from '../../cdk/stages.ts';
import type { Check } from '../../core/api/diagnosis.ts';
import { listNames } from '../../core/api/findings.ts';
import { type Attempt, type ClusterResources, roleCheckNameOf, STATE_MACHINE_ROLE } from '../../core/api/role-check.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { groupBy } from '../../core/grouping.ts';
import { messageOf } from '../../core/run/errors.ts';
import { callRoleCheck } from '../../lambdas/clients/aws/role-check.ts';
import { failed, ok, skipped } from './results.ts';

type RoleAttempt = Attempt & { role: string };

const ROLES = [...STAGE_NAMES, STATE_MACHINE_ROLE];

/** Each role's check sends commands, and all of them share Run Command's rate limit. */
const ROLES_AT_ONCE = 3;

const DEPLOY = 'Run `npx cdk deploy` with this version of replank.';
const FIX_DENIAL =
  "Look for a service control policy, a permissions boundary or a resource's own policy that denies the call. If the role's policy was edited, CloudFormation's drift detection shows what to put back.";
const FIX_LAUNCH_DENIAL =
  'If iam:PassRole is denied, set "instanceRole" in clusters.yaml to that role, with its path, and deploy.';
const FIX_AGENT =
  'Read /var/log/amazon/ssm/amazon-ssm-agent.log on the instances, and let them reach the ssmmessages endpoint.';
const FIX_TAG = 'Check that the resource has the tag replank:cluster.';

/** A function that does not answer is reported like a call that failed. */
const unanswered = (role: string, error: unknown): RoleAttempt => ({
  role,
  action: 'its check',
  resource: roleCheckNameOf(role),
  error: messageOf(error),
});

export const tryRole = (lambda: LambdaClient, role: string, resources: ClusterResources): Promise<RoleAttempt[]> =>
  callRoleCheck(lambda, role, 'try-permissions', { resources }).then(
    (attempts) => attempts.map((each) => ({ ...each, role })),
    (error) => [unanswered(role, error)],
  );

function remedyFor({ action, isDenied, isTransient }: Attempt) {
  if (isTransient) return 'This may pass by itself. Run doctor again.';
  if (!isDenied) return 'Fix what the message names, and run doctor again.';
  const needsTag = /^(autoscaling|ec2):(?!Describe)|^ssm:SendCommand/.test(action);
  return compact([action === 'ec2:RunInstances' && FIX_LAUNCH_DENIAL, needsTag && FIX_TAG, FIX_DENIAL]).join(' ');
}

/** One failed check for each IAM action that failed, since one cause often hits several roles, or one that passed. */
export function checksFor(name: Check['name'], attempts: RoleAttempt[], ifOk: string): Check[] {
  const failures = groupBy(attempts, ({ action, error }) => (error ? [action] : []));
  const checks = [...failures].map(([action, alike]) => {
    const [first] = alike;
    const roles = alike.map(({ role }) => role);
    const resources = listNames(alike.map(({ resource }) => resource));
    const verb = first.isDenied ? 'is denied' : 'failed at';
    const problem = `The role of ${listNames(roles, ROLES.length)} ${verb} ${action} on ${resources}.`;
    return failed(name, `${problem} AWS said: ${first.error}`, remedyFor(first));
  });
  return checks.length > 0 ? checks : [ok(name, ifOk)];
}

async function timeRunCommand(lambda: LambdaClient, resources: ClusterResources): Promise<Check> {
  const name = 'run-command';
  const timed = await callRoleCheck(lambda, 'snapshot', 'time-run-command', { resources }).catch(messageOf);
  if (typeof timed === 'string') return skipped(name, `Run Command could not be timed: ${timed}`);
  if (timed.sent === 0)
    return skipped(name, 'No tagged instance has a connected SSM agent, so no role has tried its documents either.');
  const sorted = timed.seconds.toSorted((a, b) => a - b).map((seconds) => seconds.toFixed(1));
  if (sorted.length === 0)
    return failed(name, `None of ${timed.sent} commands that do nothing was answered in time.`, FIX_AGENT);
  const median = sorted[Math.floor(sorted.length / 2)];
  const spread = `${sorted[0]} to ${sorted.at(-1)} s, with ${sorted.length} of ${timed.sent} answered`;
  return ok(name, `A command that does nothing takes ${median} s (${spread}).`);
}

/** The first call also shows whether the functions exist, and whether the caller may invoke them. */
function checkWithoutResources(error: Error): Check[] {
  const name = 'permissions';
  if (error.name === 'AccessDeniedException')
    return [skipped(name, `Your credentials may not invoke ${roleCheckNameOf('*')}, which grantOperate allows.`)];
  const remedy = error.name === 'ResourceNotFoundException' ? DEPLOY : FIX_DENIAL;
  return [failed(name, `The role of doctor could not look the cluster up: ${error.message}`, remedy)];
}

/** Runs the checks, and also returns the roles that were denied a permission. */
export async function checkRoles(lambda: LambdaClient, cluster: string) {
  const resources = await callRoleCheck(lambda, 'doctor', 'find-resources', { cluster }).catch((error: Error) => error);
  if (resources instanceof Error)
    return { checks: checkWithoutResources(resources), deniedRoles: resources.name === 'Error' ? ['doctor'] : [] };

  const runCommand = await timeRunCommand(lambda, resources);
  // The snapshot stage's role goes first, because it writes the object that the restore stage's role reads.
  const attempts = await tryRole(lambda, 'snapshot', resources);
  const others = ROLES.filter((role) => role !== 'snapshot');
  attempts.push(...(await mapConcurrently(others, (role) => tryRole(lambda, role, resources), ROLES_AT_ONCE)).flat());

  const [onBucket, rest] = partition(attempts, ({ action }) => action.startsWith('s3:'));
  const noneDenied = `${ROLES.length} roles made ${rest.length} harmless calls, and none was denied.`;
  const bucket =
    onBucket.length > 0
      ? checksFor('bucket', onBucket, 'An object was written to the snapshot bucket, and read back.')
      : [skipped('bucket', 'No role got as far as calling S3.')];
  return {
    checks: [...checksFor('permissions', rest, noneDenied), ...bucket, runCommand],
    deniedRoles: attempts.flatMap(({ role, isDenied }) => (isDenied ? role : [])),
  };
}
