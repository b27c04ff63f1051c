import { Duration } from 'aws-cdk-lib';
import { Effect, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { type CfnFunction, Code } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { type RelaySettings, relayNameOf } from '../core/api/relay.ts';
import { bundleOf } from './bundles.ts';
import { newFunction } from './functions.ts';
import type { Resources } from './resources.ts';

/** Lambda makes the function's network interfaces with the function's role, and requires these on every resource. */
const NETWORKING = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** The function in a cluster's VPC that forwards the stages' requests to the API server. It calls no AWS API. */
export function relayFor(scope: Construct, cluster: string, relay: RelaySettings, resources: Resources) {
  const lambda = newFunction(scope, `Relay-${cluster}`, resources, {
    description: `replank: the relay to ${cluster}`,
    functionName: relayNameOf(cluster),
    code: Code.fromAsset(bundleOf('relay')),
    memorySize: 512,
    timeout: Duration.seconds(20),
    environment: { ENDPOINT: relay.endpoint },
    initialPolicy: [
      new PolicyStatement({ actions: NETWORKING, resources: ['*'] }),
      // Denies those actions to the function's own code, whose calls are the only ones with this condition key.
      new PolicyStatement({
        effect: Effect.DENY,
        actions: NETWORKING,
        resources: ['*'],
        conditions: { Null: { 'lambda:SourceFunctionArn': 'false' } },
      }),
    ],
  });
  // Set on the CloudFormation resource, because CDK's props require a VPC and Lambda needs only the subnets.
  (lambda.node.defaultChild as CfnFunction).vpcConfig = {
    subnetIds: relay.subnets,
    securityGroupIds: relay.securityGroups,
    // Lambda refuses this setting unless the subnets are dual-stack, so it is set only for an IPv6 endpoint.
    ipv6AllowedForDualStack: relay.endpoint.includes('[') || undefined,
  };
  return lambda;
}
