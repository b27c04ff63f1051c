/** What it takes to use a customer's key. Without one, each service encrypts with a key of AWS's own. */

import { ArnFormat, Stack } from 'aws-cdk-lib';
import { type Conditions, Grant, type IGrantable, PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';

const USE = ['kms:Decrypt', 'kms:DescribeKey', 'kms:Encrypt', 'kms:GenerateDataKey'];

/** These use the key in their caller's name. A node's upload is in the name of the role that signed its URL. */
const FOR_CALLERS = ['dynamodb', 'events', 'logs', 's3', 'secretsmanager', 'sqs', 'states'];

/**
 * Admits the services that use the key in their own name. No statement names a resource of replank's, since those
 * depend on the key. A key that is imported has no policy here, and its owner adds the same.
 */
export function admitServices(scope: Construct, key: IKey) {
  const stack = Stack.of(scope);
  const admit = (service: string, actions: string[], conditions?: Conditions) =>
    key.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal(`${service}.amazonaws.com`)],
        actions,
        resources: ['*'],
        conditions,
      }),
    );
  const publishing = ['kms:Decrypt', 'kms:GenerateDataKey*'];
  // On its way to an encrypted topic EventBridge supports no condition on the source.
  admit('events', [...publishing, 'kms:DescribeKey']);
  admit('cloudwatch', publishing, { StringEquals: { 'aws:SourceAccount': stack.account } });
  const logGroups = stack.formatArn({
    service: 'logs',
    resource: 'log-group',
    resourceName: '*',
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
  admit(`logs.${stack.region}`, [...publishing, 'kms:DescribeKey', 'kms:Encrypt', 'kms:ReEncrypt*'], {
    ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroups },
  });
}

/** Only through a service, so it opens nothing that the grantee may not ask that service for. */
export const grantKeyUse = (scope: Construct, key: IKey, grantee: IGrantable) =>
  Grant.addToPrincipal({
    grantee,
    actions: USE,
    resourceArns: [key.keyArn],
    conditions: {
      StringEquals: {
        'kms:ViaService': FOR_CALLERS.map((service) => `${service}.${Stack.of(scope).region}.amazonaws.com`),
      },
    },
  });
