/** Every cluster's live versions, end of life, certificates, newest backup and drift, in one table. */

import { InvokeCommand } from '@aws-sdk/client-lambda';
import * as z from 'zod';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { listNames } from '../../core/api/findings.ts';
import { ClusterInventory, INVENTORY_FUNCTION } from '../../core/api/inventory.ts';
import { groupBy } from '../../core/grouping.ts';
import {
  type Connection,
  connectToDeployment,
  deploymentKeyOf,
  withDeployment,
  withinDeadline,
} from '../deployment.ts';
import { describeFailure } from '../failure.ts';
import { type Options, selectedClusters } from '../invocation.ts';
import { duration, printJson, printTable, say, secondsBetween } from '../terminal.ts';

/** The function needs 40 s if none of its 100 clusters answers. */
const DEADLINE_SECONDS = 60;
const SOON_DAYS = 30;

async function ask({ lambda }: Connection, entries: ClusterEntry[]) {
  const Payload = JSON.stringify({ clusters: entries.map(({ name }) => name) });
  const answer = await lambda.send(new InvokeCommand({ FunctionName: INVENTORY_FUNCTION, Payload }), {
    abortSignal: AbortSignal.timeout(DEADLINE_SECONDS * 1000),
  });
  if (answer.FunctionError) throw new Error(`The function ${INVENTORY_FUNCTION} failed. Look in its log.`);
  return z.array(ClusterInventory).parse(JSON.parse(answer.Payload?.transformToString() ?? ''));
}

async function inventoryOf(clusters: ClusterEntry[], { local = false }: Options) {
  const deployments = groupBy(clusters, (cluster) => [local ? cluster.name : deploymentKeyOf(cluster)]);
  const answers = await Promise.all(
    [...deployments.values()].map((entries) =>
      (local
        ? withDeployment(entries[0], true, (connection) => ask(connection, entries))
        : withinDeadline(connectToDeployment(entries[0])).then((connection) => ask(connection, entries))
      ).catch((error: unknown): ClusterInventory[] =>
        entries.map(({ name }) => ({ cluster: name, error: describeFailure(error) })),
      ),
    ),
  );
  const byName = new Map(answers.flat().map((row) => [row.cluster, row]));
  return clusters.map(({ name, account, region }) => ({ cluster: name, account, region, ...byName.get(name) }));
}

const daysUntil = (time: string) => Math.floor(-secondsBetween(time) / 86_400);

const describeDate = (time?: string) =>
  time ? `${time.slice(0, 10)} (${daysUntil(time) < 0 ? 'past' : `${daysUntil(time)}d`})` : 'unknown';

function describeDrift({ drift = [], nodesReadAt }: ClusterInventory) {
  if (drift.length > 0) return listNames(drift, 2);
  return nodesReadAt ? `none, as of ${nodesReadAt.slice(0, 10)}` : 'none in versions';
}

function cellsOf(row: ClusterInventory) {
  const { cluster, versions, endOfLife, certificatesExpireAt, newestBackupAt, error } = row;
  const backup = newestBackupAt ? `${duration(secondsBetween(newestBackupAt))} ago` : error ? '' : 'none';
  if (!versions) return [cluster, 'unreachable', '', '', '', '', backup, ''];
  const running = [
    versions.controlPlane.length > 0 ? versions.controlPlane : [row.version],
    versions.kubelets,
    versions.etcd,
  ];
  return [
    cluster,
    ...running.map((each) => each.join(',') || '-'),
    describeDate(endOfLife),
    describeDate(certificatesExpireAt),
    backup,
    describeDrift(row),
  ];
}

function colourOf({ error, endOfLife, certificatesExpireAt }: ClusterInventory) {
  if (error) return 'red';
  return [endOfLife, certificatesExpireAt].some((time) => time && daysUntil(time) < SOON_DAYS) ? 'yellow' : undefined;
}

export async function inventoryCommand(options: Options & { selector?: string }) {
  const rows = await inventoryOf(selectedClusters(options), options);
  if (options.output === 'json') {
    printJson({ clusters: rows });
    return 0;
  }
  const headings = ['CLUSTER', 'CONTROL PLANE', 'KUBELETS', 'ETCD', 'END OF LIFE', 'CERTIFICATES', 'BACKUP', 'DRIFT'];
  printTable(headings, rows, cellsOf, colourOf);
  for (const [error, alike] of groupBy(rows, ({ error }) => (error ? [error] : [])))
    say(`\n${listNames(alike.map(({ cluster }) => cluster))}: ${error}`);
  return 0;
}
