/** The limits of one deployment, checked at synthesis. */
import { CfnResource, Stack } from 'aws-cdk-lib';
import { ManagedPolicy, Role } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { Refused } from '../core/run/errors.ts';

const MAX_CLUSTERS = 100;
/** CloudFormation's limit for a stack. */
const MAX_RESOURCES = 500;
/** IAM's limit for a role, once its quota has been raised as far as it goes. */
const MAX_MANAGED_POLICIES = 20;

const MOVE_CLUSTERS = 'An account and region have one replank, so move some clusters to another account.';

export function requireWithinClusterLimit(clusters: number) {
  if (clusters > MAX_CLUSTERS)
    throw new Refused(
      `One deployment holds ${MAX_CLUSTERS} clusters, and this one has been given ${clusters}. ${MOVE_CLUSTERS}`,
    );
}

/** Call this after CDK has moved the statements that overflow a role's inline policy into managed policies. */
export function requireWithinAwsLimits(replank: Construct) {
  const stack = Stack.of(replank);
  const resources = stack.node.findAll().filter((each) => CfnResource.isCfnResource(each) && each.stack === stack);
  if (resources.length > MAX_RESOURCES) {
    throw new Refused(
      `The stack ${stack.stackName} would have ${resources.length} resources, and CloudFormation takes ${MAX_RESOURCES}. Each relay adds three, so do without it where a cluster's endpoint can be reached. ${MOVE_CLUSTERS}`,
    );
  }
  for (const role of replank.node.findAll().filter(Role.isRole)) {
    const policies = role.node.children.filter((each) => each instanceof ManagedPolicy);
    if (policies.length <= MAX_MANAGED_POLICIES) continue;
    throw new Refused(
      `The role ${role.node.path} would need ${policies.length} managed policies, and IAM attaches ${MAX_MANAGED_POLICIES} at most. It names every "instanceRole" and every pool's "targetGroups", so let pools share an instance role. ${MOVE_CLUSTERS}`,
    );
  }
}
