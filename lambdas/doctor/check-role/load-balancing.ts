/** Elastic Load Balancing has no dry run. The target that is registered and deregistered here does not exist. */
import { DescribeInternetGatewaysCommand, DescribeSubnetsCommand, DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { DeregisterTargetsCommand, RegisterTargetsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { ec2 } from '../../clients/ec2/instances.ts';
import { nlbSettingsOf } from '../../clients/load-balancing/attributes.ts';
import { inServiceInstancesOf } from '../../clients/load-balancing/classic.ts';
import { loadBalancing, targetsOf } from '../../clients/load-balancing/targets.ts';
import {
  attempt,
  attemptEach,
  DRY_RUN_PASSED,
  NO_SUCH_NAME,
  NONEXISTENT_INSTANCE,
  type PermissionCheck,
} from './attempt.ts';

/** A target group of IP addresses returns ValidationError for an instance id. */
const NO_SUCH_TARGET = ['InvalidTargetException', 'ValidationError'];

function tryChangingTargets(arn: string) {
  const input = { TargetGroupArn: arn, Targets: [{ Id: NONEXISTENT_INSTANCE }] };
  const onTarget = (action: string, call: Promise<unknown>) =>
    attempt(`elasticloadbalancing:${action}`, arn, call, ...NO_SUCH_TARGET);
  const dryRun = (action: string, call: Promise<unknown>) => attempt(`ec2:${action}`, '*', call, DRY_RUN_PASSED);
  return Promise.all([
    onTarget('RegisterTargets', loadBalancing.send(new RegisterTargetsCommand(input))),
    onTarget('DeregisterTargets', loadBalancing.send(new DeregisterTargetsCommand(input))),
    dryRun('DescribeVpcs', ec2.send(new DescribeVpcsCommand({ DryRun: true }))),
    dryRun('DescribeSubnets', ec2.send(new DescribeSubnetsCommand({ DryRun: true }))),
    dryRun('DescribeInternetGateways', ec2.send(new DescribeInternetGatewaysCommand({ DryRun: true }))),
  ]);
}

export const LOAD_BALANCING_CHECKS = {
  readTargets: ({ targetGroups, poolTargetGroups }) =>
    attemptEach([...targetGroups, ...poolTargetGroups], (arn) =>
      attempt('elasticloadbalancing:DescribeTargetHealth', arn, targetsOf(arn)),
    ),
  readLoadBalancers: ({ targetGroups }) =>
    attemptEach(targetGroups, (arn) => attempt('elasticloadbalancing:Describe*', arn, nlbSettingsOf(arn))),
  readClassicLoadBalancers: () =>
    attempt(
      'elasticloadbalancing:DescribeInstanceHealth',
      '*',
      inServiceInstancesOf(NO_SUCH_NAME),
      'AccessPointNotFoundException',
    ),
  changeTargets: ({ targetGroups }) => attemptEach(targetGroups, tryChangingTargets),
  changePoolTargets: ({ poolTargetGroups }) => attemptEach(poolTargetGroups, tryChangingTargets),
} satisfies Record<string, PermissionCheck>;
