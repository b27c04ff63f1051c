import { readClustersFile } from '../cdk/clusters-file.ts';
import { Refused } from '../lambdas/model/errors.ts';
import { problemsIn } from '../lambdas/model/problems.ts';
import { UpgradeRequest } from '../lambdas/model/request.ts';

/** The options that every command has. */
export interface Options {
  clusters: string;
  local?: boolean;
  output: 'text' | 'json';
}

export interface UpgradeOptions extends Options {
  to: string;
  etcdImageTag?: string;
  onFailure?: string;
}

export interface OrderOptions extends Options {
  reason?: string;
  yes?: boolean;
}

export function requireConfirmable({ yes }: { yes?: boolean }) {
  if (!yes && !process.stdin.isTTY) throw new Refused('There is no terminal to ask for confirmation on. Add --yes.');
}

export function clusterNamed(name: string, { clusters: file }: Options) {
  const all = readClustersFile(file);
  const cluster = all.find((each) => each.name === name);
  if (cluster) return cluster;
  throw new Refused(
    `${file} has no cluster "${name}". Name one of ${all.map((each) => each.name).join(', ')}, or add it there.`,
  );
}

export function requestFor(cluster: string, { to, etcdImageTag, onFailure }: UpgradeOptions) {
  const request = UpgradeRequest.safeParse({ cluster, to, etcdImageTag, onFailure });
  if (!request.success) throw new Refused(problemsIn(request.error));
  return request.data;
}
