import { join } from 'node:path';
import { Refused } from '../core/run/errors.ts';
import { stateFolderOf } from '../local/open.ts';
import { type Connection, withDeployment } from './deployment.ts';
import { Declined } from './exit-codes.ts';
import { clusterNamed, describePlace, type Options } from './invocation.ts';

/** One command's connection to one cluster. */
export interface Session extends Connection {
  name: string;
  options: Options;
  /** The account and region, in words. */
  place: string;
  /** Whether the local stack runs in this process, and so stops when the command ends. */
  isHost: boolean;
  /** The folder that stands in for the snapshot bucket, if the stack is local. */
  snapshotFolder?: string;
}

export function withSession<T>(name: string, options: Options, work: (session: Session) => Promise<T>) {
  const cluster = clusterNamed(name, options);
  const snapshotFolder = options.local ? join(stateFolderOf(cluster), 'snapshots') : undefined;
  return withDeployment(cluster, options.local ?? false, (connection, isHost) =>
    work({ ...connection, name, options, place: describePlace(cluster, options), isHost, snapshotFolder }),
  );
}

export async function latestRun({ runs, name }: Session) {
  const run = await runs.lastOf(name);
  if (!run) throw new Declined(`${name} has had no run.`);
  return run;
}

export async function runWithId({ runs, name }: Session, id: string) {
  const run = await runs.find(id);
  if (run?.request.cluster !== name)
    throw new Refused(`${name} has had no run "${id}". \`replank history ${name}\` has the ids of its runs.`);
  return run;
}
