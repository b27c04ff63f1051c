/** The permissions for a customer managed KMS key. Without such a key, each service encrypts with an AWS key. */

import { Stack } from 'aws-cdk-lib';
import { type Conditions, Grant, type IGrantable, PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { colonArn } from './arns.ts';

const KEY_ACTIONS = ['kms:Decrypt', 'kms:DescribeKey', 'kms:Encrypt', 'kms:GenerateDataKey'];

/** These services use the key on behalf of their caller. For a node's upload, that is the role that signed the URL. */
const VIA_SERVICES = ['dynamodb', 'events', 'logs', 's3', 'secretsmanager', 'sqs', 'states'];

/**
 * Adds the services that use the key as themselves to the key policy. No statement names one of replank's resources,
 * because those depend on the key. CDK cannot change an imported key's policy, so its owner must add the statements.
 */
export function allowServicesToUseKey(scope: Construct, key: IKey) {
  const stack = Stack.of(scope);
  const allow = (service: string, actions: string[], conditions?: Conditions) =>
    key.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal(`${service}.amazonaws.com`)],
        actions,
        resources: ['*'],
        conditions,
      }),
    );
  const publishing = ['kms:Decrypt', 'kms:GenerateDataKey*'];
  // EventBridge supports no source condition when it publishes to an encrypted topic.
  allow('events', [...publishing, 'kms:DescribeKey']);
  allow('cloudwatch', publishing, { StringEquals: { 'aws:SourceAccount': stack.account } });
  const logGroups = colonArn(stack, 'logs', 'log-group', '*');
  allow(`logs.${stack.region}`, [...publishing, 'kms:DescribeKey', 'kms:Encrypt', 'kms:ReEncrypt*'], {
    ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups },
  });
}

/** Allows use of the key only through a service, so the grantee can decrypt only what that service lets it read. */
export const grantKeyUse = (scope: Construct, key: IKey, grantee: IGrantable) =>
  Grant.addToPrincipal({
    grantee,
    actions: KEY_ACTIONS,
    resourceArns: [key.keyArn],
    conditions: {
      StringEquals: {
        'kms:ViaService': VIA_SERVICES.map((service) => `${service}.${Stack.of(scope).region}.amazonaws.com`),
      },
    },
  });
