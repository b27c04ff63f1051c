import type { Table } from 'aws-cdk-lib/aws-dynamodb';
import type { EventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import type { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { Bucket } from 'aws-cdk-lib/aws-s3';
import type { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Queue } from 'aws-cdk-lib/aws-sqs';
import type { CfnDocument } from 'aws-cdk-lib/aws-ssm';
import type { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import type { Operation } from '../ssm/operations.ts';
import type { Stage } from './stages.ts';

/** The resources that all clusters of a deployment share. */
export interface Resources {
  key?: IKey;
  table: Table;
  tableKey: Secret;
  snapshots: Bucket;
  logGroup: LogGroup;
  documents: Record<Operation, CfnDocument>;
  functions: Record<Stage, Lambda>;
  stateMachine: StateMachine;
  bus: EventBus;
  /** Made by the first grant that needs it. */
  grantsBus(): EventBus;
  planOnly: boolean;
  queue: Queue;
  deadLetterQueue: Queue;
}
