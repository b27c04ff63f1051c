/** Every cluster's latest run in one table, whichever accounts and regions they are in. */

import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { type Connection, forReading, sharedConnections, withDeployment, withinDeadline } from './deployment.ts';
import { FAILURE } from './exit-codes.ts';
import { describeFailure } from './failure.ts';
import { type Options, selectedClusters } from './invocation.ts';
import { type BriefSummary, briefSummaryOf } from './run/brief-summary.ts';
import { colourOf, describeWait } from './run/screen.ts';
import { duration, printJson, printTable, say, secondsBetween } from './terminal.ts';

const MAX_DETAIL_LENGTH = 80;

type Status = Omit<Partial<BriefSummary>, 'state'> & { state: BriefSummary['state'] | 'none' | 'unknown' };
type Row = Status & { cluster: string; account: string; region: string };

async function readStatus(
  connection: Connection,
  { name }: ClusterEntry,
  options: Options,
  isHost = false,
): Promise<Status> {
  const run = await connection.runs.lastOf(name);
  if (run) return briefSummaryOf(forReading(connection, isHost), run, options);
  await connection.requireKnown(name);
  return { state: 'none' };
}

const unknown = (error: Error): Status => ({ state: 'unknown', message: describeFailure(error) || error.name });

function rowsOf(clusters: ClusterEntry[], options: Options) {
  const connectionTo = sharedConnections();

  const statusOf = (cluster: ClusterEntry) =>
    options.local
      ? withDeployment(cluster, true, (connection, isHost) => readStatus(connection, cluster, options, isHost))
      : withinDeadline(connectionTo(cluster).then((connection) => readStatus(connection, cluster, options)));
  return Promise.all(
    clusters.map(async (cluster): Promise<Row> => {
      const { name, account, region } = cluster;
      return { cluster: name, account, region, ...(await statusOf(cluster).catch(unknown)) };
    }),
  );
}

function detailOf({ state, step, stranded, awaiting, message = '' }: Row, now: string) {
  const wait = describeWait({ awaiting }, now);
  const [first = ''] = message.split('\n');
  const detail = stranded ? 'its execution has stopped' : wait ? `waits for ${wait}` : (step?.name ?? first);
  if (state === 'succeeded') return '';
  return detail.length > MAX_DETAIL_LENGTH ? `${detail.slice(0, MAX_DETAIL_LENGTH - 1)}…` : detail;
}

export async function showOverview(options: Options & { selector?: string }) {
  const rows = await rowsOf(selectedClusters(options), options);
  const unknowns = rows.filter(({ state }) => state === 'unknown');
  const exitCode = unknowns.length > 0 ? FAILURE : 0;
  if (options.output === 'json') {
    printJson({ clusters: rows });
    return exitCode;
  }

  const now = new Date().toISOString();
  const cellsOf = (row: Row) => {
    const { cluster, account, region, state, to = '', step, endedAt = step?.since } = row;
    const age = endedAt ? duration(secondsBetween(endedAt, now)) : '';
    return [cluster, account, region, state, to, age, detailOf(row, now)];
  };
  printTable(['CLUSTER', 'ACCOUNT', 'REGION', 'STATE', 'TO', 'FOR', 'DETAIL'], rows, cellsOf, colourOf);
  // A truncated error message has lost its remedy, so print the whole message below the table.
  const truncated = unknowns.filter(({ message = '' }) => message.length > MAX_DETAIL_LENGTH || message.includes('\n'));
  for (const cause of new Set(truncated.map(({ account, region, message }) => `${account} ${region}: ${message}`)))
    say(`\n${cause}`);
  return exitCode;
}
