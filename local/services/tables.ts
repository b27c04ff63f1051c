import {
  CreateTableCommand,
  DynamoDBClient,
  type DynamoDBClientConfig,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import * as z from 'zod';
import { ignoring } from '../../core/run/errors.ts';
import type { Template } from '../template.ts';

const Properties = z.object({
  KeySchema: z.array(z.object({ AttributeName: z.string(), KeyType: z.enum(['HASH', 'RANGE']) })),
  AttributeDefinitions: z.array(z.object({ AttributeName: z.string(), AttributeType: z.enum(['S', 'N', 'B']) })),
  BillingMode: z.literal('PAY_PER_REQUEST'),
});

/** Creates the stack's tables, unless an earlier process has created them. */
export async function createTables(template: Template, config: DynamoDBClientConfig) {
  const client = new DynamoDBClient(config);
  for (const { id: TableName, ...properties } of template.all('AWS::DynamoDB::Table', Properties)) {
    await client.send(new CreateTableCommand({ TableName, ...properties })).catch(ignoring('ResourceInUseException'));
    await waitUntilTableExists({ client, minDelay: 0.05, maxDelay: 0.5, maxWaitTime: 30 }, { TableName });
  }
  client.destroy();
}
