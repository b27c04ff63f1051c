import { CreateTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { afterAll } from 'vitest';
import { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { newRun } from '../../../core/run/new-run.ts';
import { Runs } from '../../../lambdas/clients/store/runs.ts';
import { Table } from '../../../lambdas/clients/store/table.ts';
import { onLoopback } from '../loopback.ts';

/** The store, on a dynalite that lasts as long as the test file. */
export async function inMemoryTable() {
  const TableName = 'replank';
  const server = await onLoopback(dynalite({ createTableMs: 0 }));
  afterAll(server.close);
  const client = new DynamoDBClient({ endpoint: server.url });
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
      KeySchema: [
        { AttributeName: 'pk', KeyType: 'HASH' },
        { AttributeName: 'sk', KeyType: 'RANGE' },
      ],
    }),
  );
  await waitUntilTableExists({ client, minDelay: 0.05, maxDelay: 0.5, maxWaitTime: 60 }, { TableName });

  const runs = new Runs(new Table(TableName, { endpoint: server.url }));
  const settings = ClusterSettings.parse({ kubeconfigSecret: 'replank' });
  let count = 0;
  /** A stored run, by default on a cluster that no other run has. */
  function createRun(cluster?: string) {
    const id = `run-${++count}`;
    const intent = { to: 'v1.34.3' };
    const request = { cluster: cluster ?? `cluster-of-${id}`, ...intent };
    return runs.create(
      newRun({ id, request, requestedBy: 'a test', intent, ...intent, onFailure: 'roll-back', settings }),
    );
  }
  return { runs, createRun, client, TableName };
}
