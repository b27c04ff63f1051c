import type { Attempt, ClusterResources, Grants } from '../../../core/api/role-check.ts';
import { messageOf } from '../../../core/run/errors.ts';
import { isTransient } from '../../clients/aws/transient.ts';

/** Tries the calls that one of a role's permissions allows. */
export type PermissionCheck = (resources: ClusterResources, grants: Grants) => Promise<Attempt> | Promise<Attempt[]>;

const DENIALS = ['AccessDenied', 'AccessDeniedException', 'UnauthorizedOperation'];

/** EC2's answer to a dry run that IAM has allowed. */
export const DRY_RUN_PASSED = 'DryRunOperation';

/** A well-formed instance id that does not exist. */
export const NONEXISTENT_INSTANCE = 'i-00000000000000000';

/** The name of a resource that does not exist, for calls whose only purpose is to test IAM. */
export const NO_SUCH_NAME = 'replank-doctor';

/** `expected` are the errors that the service gives only after IAM has allowed the call. */
export async function attempt(
  action: string,
  resource: string,
  call: Promise<unknown>,
  ...expected: string[]
): Promise<Attempt> {
  try {
    await call;
    return { action, resource };
  } catch (error) {
    const name = error instanceof Error ? error.name : '';
    if (expected.includes(name)) return { action, resource };
    const isDenied = DENIALS.includes(name);
    // The SDK calls any error transient, even a denial, if the same response made it correct its clock.
    return { action, resource, error: messageOf(error), isDenied, isTransient: !isDenied && isTransient(error) };
  }
}

/** Tries the items one after another, so that AWS does not throttle a cluster with many Auto Scaling groups. */
export async function attemptEach<T>(items: T[], tryOne: (item: T) => Promise<Attempt> | Promise<Attempt[]>) {
  const attempts: Attempt[] = [];
  for (const item of items) attempts.push(...[await tryOne(item)].flat());
  return attempts;
}
