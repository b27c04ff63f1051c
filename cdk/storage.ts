import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { ClusterSettings } from '../core/api/cluster-settings.ts';

/** A failed first deployment leaves nothing behind. Generated names keep retained resources from blocking another. */
const removalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

/** Creates the resources that are retained when the stack is deleted. */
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
    versioned: true,
    removalPolicy,
  });
  const logGroup = new LogGroup(scope, 'Logs', { retention, encryptionKey, removalPolicy });
  return { table, tableKey, snapshots, logGroup };
}

/** How long a snapshot that has expired, or has been deleted or overwritten, can still be got back. */
const NONCURRENT_DAYS = 7;

/** Of two matching rules S3 applies the shorter, so the last rule only affects clusters that were removed. */
export function expireSnapshots(snapshots: Bucket, clusters: Record<string, ClusterSettings>) {
  // S3 refuses overlapping rules unless each has a Filter element, and a size condition forces that element.
  const expire = (days: number, prefix?: string) =>
    snapshots.addLifecycleRule({
      prefix,
      objectSizeGreaterThan: 1,
      expiration: Duration.days(days),
      noncurrentVersionExpiration: Duration.days(NONCURRENT_DAYS),
    });
  Validations.of(snapshots).acknowledge({
    id: 'CloudFormation-Validate::W9003',
    reason: 'CDK writes that size as a number, and CloudFormation converts it to the string that its schema has.',
  });
  for (const [name, { backupRetentionDays }] of Object.entries(clusters)) expire(backupRetentionDays, `${name}/`);
  expire(Math.max(1, ...Object.values(clusters).map(({ backupRetentionDays }) => backupRetentionDays)));
}
