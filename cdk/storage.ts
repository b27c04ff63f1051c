import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { ClusterSettings } from '../core/api/cluster-settings.ts';

/** A first deployment that fails leaves nothing behind. CloudFormation names them all, so none is in the way of a second. */
const removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

/** What outlives the stack. */
export function storage(scope: Construct, encryptionKey: IKey | undefined, retention: RetentionDays) {
  const table = new Table(scope, 'Table', {
    partitionKey: { name: 'pk', type: AttributeType.STRING },
    sortKey: { name: 'sk', type: AttributeType.STRING },
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    encryptionKey,
    removalPolicy,
  });
  const tableKey = new Secret(scope, 'TableKey', {
    description:
      "replank: encrypts the manifests and flags in replank's table. Runs that have not ended need it, so do not rotate it.",
    generateSecretString: { passwordLength: 64, excludePunctuation: true },
    encryptionKey,
    removalPolicy,
  });
  // A snapshot holds every Secret of its cluster.
  const snapshots = new Bucket(scope, 'Snapshots', {
    encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
    encryptionKey,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    removalPolicy,
  });
  const logGroup = new LogGroup(scope, 'Logs', { retention, encryptionKey, removalPolicy });
  return { table, tableKey, snapshots, logGroup };
}

/** Of two rules S3 follows the shorter, so the last one is only for the snapshots of clusters that have been removed. */
export function expireSnapshots(snapshots: Bucket, clusters: Record<string, ClusterSettings>) {
  // S3 refuses rules that overlap unless all have a filter, and a size can be written in no other way.
  const expire = (days: number, prefix?: string) =>
    snapshots.addLifecycleRule({ prefix, objectSizeGreaterThan: 1, expiration: Duration.days(days) });
  Validations.of(snapshots).acknowledge({
    id: 'CloudFormation-Validate::W9003',
    reason: 'CDK writes that size as a number, and CloudFormation converts it to the string that its schema has.',
  });
  for (const [name, { backupRetentionDays }] of Object.entries(clusters)) expire(backupRetentionDays, `${name}/`);
  expire(Math.max(1, ...Object.values(clusters).map(({ backupRetentionDays }) => backupRetentionDays)));
}
