/** Every cluster's latest run in one table, whichever accounts and regions they are in. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { type Connection, sharedConnections, withDeployment } from './deployment.ts';
import { FAILURE } from './exit-codes.ts';
import { describeFailure } from './failure.ts';
import { type Options, selectedClusters } from './invocation.ts';
import { type Brief, briefOf } from './run/brief.ts';
import { colourOf, describeWait } from './run/screen.ts';
import { columns, duration, print, printJson, say, secondsBetween } from './terminal.ts';

/** The SDK's own tries at an account that does not answer would take over a minute. */
const DEADLINE_SECONDS = 8;
const LONGEST_DETAIL = 80;

type Answer = Omit<Partial<Brief>, 'state'> & { state: Brief['state'] | 'none' | 'unknown' };
type Row = Answer & { cluster: string; account: string; region: string };

async function ask(connection: Connection, { name }: ClusterEntry, options: Options): Promise<Answer> {
  const run = await connection.runs.lastOf(name);
  if (run) return briefOf(connection, run, options);
  await connection.requireKnown(name);
  return { state: 'none' };
}

const unknown = (error: Error): Answer => ({ state: 'unknown', message: describeFailure(error) || error.name });

function rowsOf(clusters: ClusterEntry[], options: Options) {
  const connectionTo = sharedConnections();
  const late = sleep(DEADLINE_SECONDS * 1000, unknown(new Error(`No answer within ${DEADLINE_SECONDS} s.`)), {
    ref: false,
  });
  const answerOf = (cluster: ClusterEntry) =>
    options.local
      ? withDeployment(cluster, true, (connection) => ask(connection, cluster, options))
      : Promise.race([connectionTo(cluster).then((connection) => ask(connection, cluster, options)), late]);
  return Promise.all(
    clusters.map(async (cluster): Promise<Row> => {
      const { name, account, region } = cluster;
      return { cluster: name, account, region, ...(await answerOf(cluster).catch(unknown)) };
    }),
  );
}

function detailOf({ state, step, stranded, awaiting, message = '' }: Row, now: string) {
  const wait = describeWait({ awaiting }, now);
  const [first = ''] = message.split('\n');
  const detail = stranded ? 'its execution has stopped' : wait ? `waits for ${wait}` : (step?.name ?? first);
  if (state === 'succeeded') return '';
  return detail.length > LONGEST_DETAIL ? `${detail.slice(0, LONGEST_DETAIL - 1)}…` : detail;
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
    return [
      cluster,
      account,
      region,
      state,
      to,
      endedAt ? duration(secondsBetween(endedAt, now)) : '',
      detailOf(row, now),
    ];
  });
  const [head = '', ...lines] = columns([
    ['CLUSTER', 'ACCOUNT', 'REGION', 'STATE', 'TO', 'FOR', 'DETAIL'],
    ...cells,
  ]).split('\n');
  print(head);
  for (const [index, row] of rows.entries()) print(lines[index] ?? '', colourOf(row));
  // A cause that the table had to cut ends with its remedy.
  const cut = unknowns.filter(({ message = '' }) => message.length > LONGEST_DETAIL || message.includes('\n'));
  for (const cause of new Set(cut.map(({ account, region, message }) => `${account} ${region}: ${message}`)))
    say(`\n${cause}`);
  return exitCode;
}
