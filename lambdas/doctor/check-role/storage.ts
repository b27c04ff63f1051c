/** Checks the permissions on the DynamoDB table, the snapshot bucket, the cluster settings and the secrets. */

import { createHash } from 'node:crypto';
import {
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
} from '@aws-sdk/client-dynamodb';
import { CLUSTER_PARAMETERS } from '../../../core/api/cluster-settings.ts';
import { flagSecretsPrefixOf } from '../../../core/api/configuration-change.ts';
import { PARTITIONS } from '../../../core/run/partitions.ts';
import { CHECKSUM_HEADER, downloadUrl, uploadUrl } from '../../clients/aws/bucket.ts';
import { CLIENT_CONFIG, environment } from '../../clients/aws/client.ts';
import { readSecret } from '../../clients/aws/secrets.ts';
import { readParameter, settingsOf, settingsOfAllClusters } from '../../clients/store/settings.ts';
import { attempt, attemptEach, NO_SUCH_NAME, type PermissionCheck } from './attempt.ts';

const dynamoDb = new DynamoDBClient(CLIENT_CONFIG);

const keyIn = (pattern: string) => ({ pk: { S: pattern.replace('*', NO_SUCH_NAME) }, sk: { S: NO_SUCH_NAME } });
/** No item has the sort key that these checks use, so a write with this condition always fails. */
const ifPresent = () => ({ TableName: environment('TABLE'), ConditionExpression: 'attribute_exists(pk)' });
const NOT_PRESENT = 'ConditionalCheckFailedException';

const TEST_OBJECT = 'replank doctor wrote this to try the bucket. It can be deleted.\n';
const testKeyOf = (cluster: string) => `${cluster}/doctor.txt`;

/** Reads or writes an S3 object through a presigned URL, as a node does. */
async function transfer(url: string, request?: RequestInit) {
  const response = await fetch(url, {
    ...request,
    signal: AbortSignal.timeout(CLIENT_CONFIG.requestHandler.requestTimeout),
  });
  const text = await response.text();
  if (response.ok) return text;
  // The rest of S3's response may quote the URL's credential.
  const [, message = response.statusText] = /<Message>(.*?)<\/Message>/s.exec(text) ?? [];
  throw Object.assign(new Error(`S3 answered ${response.status}: ${message}`), {
    name: response.status === 403 ? 'AccessDenied' : 'Error',
  });
}

async function writeTestObject(key: string) {
  const checksum = createHash('sha256').update(TEST_OBJECT).digest('base64');
  await transfer(await uploadUrl(key, checksum), {
    method: 'PUT',
    body: TEST_OBJECT,
    headers: { [CHECKSUM_HEADER]: checksum },
  });
}

async function readTestObject(key: string) {
  if ((await transfer(await downloadUrl(key))) !== TEST_OBJECT)
    throw new Error('The object is not the one that was written.');
}

export const trySecret = (name: string) => attempt('secretsmanager:GetSecretValue', name, readSecret(name));

export const STORAGE_CHECKS = {
  getItems: () =>
    attempt(
      'dynamodb:GetItem',
      'the table',
      dynamoDb.send(new GetItemCommand({ TableName: environment('TABLE'), Key: keyIn('run#*') })),
    ),
  listItems: () =>
    attempt(
      'dynamodb:Query',
      'the table',
      dynamoDb.send(
        new QueryCommand({
          TableName: environment('TABLE'),
          KeyConditionExpression: 'pk = :pk',
          ExpressionAttributeValues: { ':pk': keyIn('run#*').pk },
        }),
      ),
    ),
  putItems: (_, { partitionKeys }) =>
    attemptEach(partitionKeys, (pattern) =>
      attempt(
        'dynamodb:PutItem',
        `the items ${pattern}`,
        dynamoDb.send(new PutItemCommand({ ...ifPresent(), Item: keyIn(pattern) })),
        NOT_PRESENT,
      ),
    ),
  deleteOpenRuns: () =>
    attempt(
      'dynamodb:DeleteItem',
      `the items ${PARTITIONS.open}`,
      dynamoDb.send(new DeleteItemCommand({ ...ifPresent(), Key: keyIn(PARTITIONS.open) })),
      NOT_PRESENT,
    ),
  // The write comes first: S3 denies a read of a missing object to a role that may not list the bucket.
  writeSnapshots: ({ cluster }) => attempt('s3:PutObject', testKeyOf(cluster), writeTestObject(testKeyOf(cluster))),
  readSnapshots: ({ cluster }) => attempt('s3:GetObject', testKeyOf(cluster), readTestObject(testKeyOf(cluster))),
  readSettings: ({ cluster }) => attempt('ssm:GetParameter', CLUSTER_PARAMETERS + cluster, settingsOf(cluster)),
  listSettings: () => attempt('ssm:GetParametersByPath', CLUSTER_PARAMETERS, settingsOfAllClusters()),
  readAmiParameters: ({ amiParameters }) =>
    attemptEach(amiParameters, (name) => attempt('ssm:GetParameter', name, readParameter(name))),
  readTableKey: () => trySecret(environment('TABLE_KEY')),
  readFlagSecrets: ({ cluster, hasFlagSecrets }) =>
    attemptEach(hasFlagSecrets ? [flagSecretsPrefixOf(cluster) + NO_SUCH_NAME] : [], trySecret),
} satisfies Record<string, PermissionCheck>;
