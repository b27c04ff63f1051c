import { type ClusterEntry, readClustersFile } from '../../cdk/clusters-file.ts';
import { messageOf } from '../../lambdas/model/errors.ts';
import { backupFolderOf, hasEnded, type Run } from '../../lambdas/model/run.ts';
import { describeStep } from '../../lambdas/model/steps.ts';
import { type Connection, withDeployment } from '../deployment.ts';
import { FAILURE } from '../exit-codes.ts';
import { strandedMessage } from '../follow.ts';
import { clusterNamed, type Options } from '../invocation.ts';
import { columns, duration, print, printJson, secondsBetween } from '../terminal.ts';

interface Summary {
  cluster: string;
  /** A run's state; `none` for a cluster that has had no run; `unknown` if its deployment could not be asked. */
  state: Run['state'] | 'none' | 'unknown';
  runId?: string;
  to?: string;
  startedAt?: string;
  endedAt?: string;
  step?: { name: string; since: string; waitingFor?: string };
  message?: string;
  snapshot?: string;
  /** The folder on the nodes. */
  backups?: string;
}

/** From the table alone, so it works while the cluster is down. */
export async function summaryOf({ runs, isStranded }: Connection, run: Run): Promise<Summary> {
  const { step, direction, since, waitingFor } = run.position;
  const snapshot = await runs.recordsOf(run.id).find('snapshot');
  const trouble = [...run.errors, ...((await isStranded(run)) ? [strandedMessage(run)] : [])].join('\n');
  return {
    runId: run.id,
    cluster: run.request.cluster,
    to: run.request.to,
    state: run.state,
    startedAt: run.createdAt,
    endedAt: run.endedAt,
    step: hasEnded(run) ? undefined : { name: describeStep(step, direction), since, waitingFor },
    message: hasEnded(run) ? run.outcome?.message : trouble || undefined,
    snapshot: snapshot?.url,
    backups: snapshot && backupFolderOf(run),
  };
}

const statusOf = (cluster: ClusterEntry, { local = false }: Options) =>
  withDeployment(cluster, local, async (connection): Promise<Summary> => {
    const run = await connection.runs.lastOf(cluster.name);
    return run ? summaryOf(connection, run) : { cluster: cluster.name, state: 'none' };
  });

function describe({ cluster, state, runId, to, startedAt, endedAt, step, message, snapshot, backups }: Summary) {
  if (!startedAt) return `${cluster} has had no run.`;
  const rows = [
    ['Cluster', cluster],
    ['Run', `${runId}, to ${to}`],
    [
      'State',
      `${state}, ${endedAt ? 'after' : 'for'} ${duration(secondsBetween(startedAt, endedAt))} from ${startedAt}`,
    ],
    ['Step', step && `${step.name}, for ${duration(secondsBetween(step.since))}`],
    ['Waiting', step?.waitingFor],
    ['Snapshot', snapshot],
    ['Backups', backups && `${backups} on the nodes`],
  ].filter((row): row is string[] => row[1] !== undefined);
  return [columns(rows), message].filter(Boolean).join('\n\n');
}

export async function statusCommand(name: string | undefined, options: Options) {
  if (name !== undefined) {
    const summary = await statusOf(clusterNamed(name, options), options);
    if (options.output === 'json') printJson(summary);
    else print(describe(summary));
    return 0;
  }

  const unknown =
    (cluster: ClusterEntry) =>
    (error: unknown): Summary => ({ cluster: cluster.name, state: 'unknown', message: messageOf(error) });
  const all = await Promise.all(
    readClustersFile(options.clusters).map((each) => statusOf(each, options).catch(unknown(each))),
  );
  const rows = all.map(({ cluster, state, to = '', step, message = '' }) => [
    cluster,
    state,
    to,
    step?.name ?? message.split('\n')[0] ?? '',
  ]);
  if (options.output === 'json') printJson({ clusters: all });
  else print(columns([['CLUSTER', 'STATE', 'TO', 'DETAIL'], ...rows]));
  return all.some(({ state }) => state === 'unknown') ? FAILURE : 0;
}
