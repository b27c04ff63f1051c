/** Every cluster's latest run in one table, whichever accounts and regions they are in. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { type Connection, sharedConnections, withDeployment } from './deployment.ts';
import { FAILURE } from './exit-codes.ts';
import { describeFailure } from './failure.ts';
import { type Options, selectedClusters } from './invocation.ts';
import { type BriefSummary, briefSummaryOf } from './run/brief-summary.ts';
import { colourOf, describeWait } from './run/screen.ts';
import { columns, duration, print, printJson, say, secondsBetween } from './terminal.ts';

/** Without this deadline, the SDK would retry an unreachable account for over a minute. */
const DEADLINE_SECONDS = 8;
const MAX_DETAIL_LENGTH = 80;

type Status = Omit<Partial<BriefSummary>, 'state'> & { state: BriefSummary['state'] | 'none' | 'unknown' };
type Row = Status & { cluster: string; account: string; region: string };

async function readStatus(connection: Connection, { name }: ClusterEntry, options: Options): Promise<Status> {
  const run = await connection.runs.lastOf(name);
  if (run) return briefSummaryOf(connection, run, options);
  await connection.requireKnown(name);
  return { state: 'none' };
}

const unknown = (error: Error): Status => ({ state: 'unknown', message: describeFailure(error) || error.name });

function rowsOf(clusters: ClusterEntry[], options: Options) {
  const connectionTo = sharedConnections();
  const timedOut = sleep(DEADLINE_SECONDS * 1000, unknown(new Error(`No answer within ${DEADLINE_SECONDS} s.`)), {
    ref: false,
  });
  const statusOf = (cluster: ClusterEntry) =>
    options.local
      ? withDeployment(cluster, true, (connection) => readStatus(connection, cluster, options))
      : Promise.race([connectionTo(cluster).then((connection) => readStatus(connection, cluster, options)), timedOut]);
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
  const cells = rows.map((row) => {
    const { cluster, account, region, state, to = '', step, endedAt = step?.since } = row;
    const age = endedAt ? duration(secondsBetween(endedAt, now)) : '';
    return [cluster, account, region, state, to, age, detailOf(row, now)];
  });
  const headings = ['CLUSTER', 'ACCOUNT', 'REGION', 'STATE', 'TO', 'FOR', 'DETAIL'];
  const [head = '', ...lines] = columns([headings, ...cells]).split('\n');
  print(head);
  for (const [index, row] of rows.entries()) print(lines[index] ?? '', colourOf(row));
  // A truncated error message has lost its remedy, so print the whole message below the table.
  const truncated = unknowns.filter(({ message = '' }) => message.length > MAX_DETAIL_LENGTH || message.includes('\n'));
  for (const cause of new Set(truncated.map(({ account, region, message }) => `${account} ${region}: ${message}`)))
    say(`\n${cause}`);
  return exitCode;
}
