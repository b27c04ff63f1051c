/** Elastic Load Balancing has no dry run. The target that is registered and deregistered here does not exist. */
import { DescribeInternetGatewaysCommand, DescribeSubnetsCommand, DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { DeregisterTargetsCommand, RegisterTargetsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { ec2 } from '../../clients/ec2/instances.ts';
import { networkBalancingOf } from '../../clients/load-balancing/attributes.ts';
import { inServiceAt } from '../../clients/load-balancing/classic.ts';
import { loadBalancing, targetsOf } from '../../clients/load-balancing/targets.ts';
import { attempt, attemptEach, DRY_RUN_PASSED, NO_INSTANCE, NO_SUCH_NAME, type PermissionCheck } from './attempt.ts';

/** A target group of addresses gives the second for an instance's id. */
const NO_SUCH_TARGET = ['InvalidTargetException', 'ValidationError'];

function tryChangingTargets(TargetGroupArn: string) {
  const input = { TargetGroupArn, Targets: [{ Id: NO_INSTANCE }] };
  const DryRun = true;
  return Promise.all([
    attempt(
      'elasticloadbalancing:RegisterTargets',
      TargetGroupArn,
      loadBalancing.send(new RegisterTargetsCommand(input)),
      ...NO_SUCH_TARGET,
    ),
    attempt(
      'elasticloadbalancing:DeregisterTargets',
      TargetGroupArn,
      loadBalancing.send(new DeregisterTargetsCommand(input)),
      ...NO_SUCH_TARGET,
    ),
    attempt('ec2:DescribeVpcs', '*', ec2.send(new DescribeVpcsCommand({ DryRun })), DRY_RUN_PASSED),
    attempt('ec2:DescribeSubnets', '*', ec2.send(new DescribeSubnetsCommand({ DryRun })), DRY_RUN_PASSED),
    attempt(
      'ec2:DescribeInternetGateways',
      '*',
      ec2.send(new DescribeInternetGatewaysCommand({ DryRun })),
      DRY_RUN_PASSED,
    ),
  ]);
}

export const LOAD_BALANCING_CHECKS = {
  readTargets: ({ targetGroups, poolTargetGroups }) =>
    attemptEach([...targetGroups, ...poolTargetGroups], (arn) =>
      attempt('elasticloadbalancing:DescribeTargetHealth', arn, targetsOf(arn)),
    ),
  readLoadBalancers: ({ targetGroups }) =>
    attemptEach(targetGroups, (arn) => attempt('elasticloadbalancing:Describe*', arn, networkBalancingOf(arn))),
  readClassicLoadBalancers: () =>
    attempt(
      'elasticloadbalancing:DescribeInstanceHealth',
      '*',
      inServiceAt(NO_SUCH_NAME),
      'AccessPointNotFoundException',
    ),
  changeTargets: ({ targetGroups }) => attemptEach(targetGroups, tryChangingTargets),
  changePoolTargets: ({ poolTargetGroups }) => attemptEach(poolTargetGroups, tryChangingTargets),
} satisfies Record<string, PermissionCheck>;
