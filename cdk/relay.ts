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

/** The function in a cluster's VPC that carries the stages' requests to its endpoint. It calls nothing of AWS. */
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
      // Only a call from the function's own code has this key.
      new PolicyStatement({
        effect: Effect.DENY,
        actions: NETWORKING,
        resources: ['*'],
        conditions: { Null: { 'lambda:SourceFunctionArn': 'false' } },
      }),
    ],
  });
  // CDK's own props want the VPC, which Lambda finds from the subnets.
  (lambda.node.defaultChild as CfnFunction).vpcConfig = {
    subnetIds: relay.subnets,
    securityGroupIds: relay.securityGroups,
    // Lambda refuses this for a subnet that is not dual-stack, so only an IPv6 address asks for it.
    ipv6AllowedForDualStack: relay.endpoint.includes('[') || undefined,
  };
  return lambda;
}
