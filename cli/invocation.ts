import { type ClusterEntry, defaultClustersFile, readClustersFile } from '../cdk/clusters-file.ts';
import { type Amendment, UpgradeRequest } from '../core/api/request.ts';
import { problemsIn } from '../core/api/validation-errors.ts';
import { Refused } from '../core/run/errors.ts';
import { labelSelector } from './label-selector.ts';
import { readRequestFile } from './request-file.ts';
import { forShell } from './terminal.ts';

/** The options that every command has. */
export interface Options {
  clusters: string;
  local?: boolean;
  profile?: string;
  region?: string;
  output: 'text' | 'json' | 'markdown';
}

export interface UpgradeOptions extends Options, Amendment {
  to?: string;
  file?: string;
  plan?: string;
  etcdImageTag?: string;
  reversible?: boolean;
  onFailure?: string;
}

export interface OrderOptions extends Options, Amendment {
  snapshot?: string;
  reason?: string;
  yes?: boolean;
}

export function requireConfirmable({ yes }: { yes?: boolean }) {
  if (!yes && !process.stdin.isTTY) throw new Refused('There is no terminal to ask for confirmation on. Add --yes.');
}

const clustersIn = ({ clusters: file, profile }: Options) =>
  readClustersFile(file).map((cluster) => ({ ...cluster, profile: profile ?? cluster.profile }));

/** The file says where a cluster is. --region can only agree, so that no command goes to a namesake elsewhere. */
export function clusterNamed(name: string, options: Options) {
  const { clusters: file, region } = options;
  const all = clustersIn(options);
  const cluster = all.find((each) => each.name === name);
  if (!cluster) {
    throw new Refused(
      `${file} has no cluster "${name}". Name one of ${all.map((each) => each.name).join(', ')}, or add it there.`,
    );
  }
  if (region !== undefined && region !== cluster.region)
    throw new Refused(`${file} puts "${name}" in ${cluster.region}, and not in ${region}. Leave --region out.`);
  return cluster;
}

/** The clusters that --selector and --region leave, in the file's order. There is at least one. */
export function selectedClusters(options: Options & { selector?: string }) {
  const { clusters: file, region, selector } = options;
  const isSelected = selector === undefined ? () => true : labelSelector(selector);
  const selected = clustersIn(options).filter(
    (cluster) => cluster.region === (region ?? cluster.region) && isSelected(cluster.labels),
  );
  if (selected.length > 0) return selected;
  const wanted = [region !== undefined && ` in ${region}`, selector !== undefined && ` with the labels ${selector}`];
  throw new Refused(`${file} has no cluster${wanted.filter(Boolean).join('')}. \`replank status\` lists them all.`);
}

/** Said before anything is changed. A connection has seen by then that the credentials are that account's. */
export function describePlace({ account, region, profile }: ClusterEntry, { local }: Options) {
  const way = local ? ', from this machine' : profile ? `, with the profile ${profile}` : '';
  return `account ${account}, ${region}${way}`;
}

/** Makes command lines for a cluster that reach it as this one did, and so can be pasted. */
export function commandsFor(cluster: string, { clusters = defaultClustersFile(), profile, local }: Partial<Options>) {
  const common = [
    ...(clusters === defaultClustersFile() ? [] : ['--clusters', clusters]),
    ...(profile ? ['--profile', profile] : []),
    ...(local ? ['--local'] : []),
  ];
  return (verb: string, ...words: string[]) => ['replank', verb, cluster, ...words, ...common].map(forShell).join(' ');
}

export const filedRequest = ({ file }: UpgradeOptions) => (file === undefined ? {} : readRequestFile(file));

/** An option wins over the request file's value, and adds to its lists. */
export function requestFor(cluster: string, options: UpgradeOptions, filed = filedRequest(options)) {
  if (filed.cluster && filed.cluster !== cluster) {
    throw new Refused(
      `${options.file} is a request for "${filed.cluster}", and not for "${cluster}". Correct one of them.`,
    );
  }
  const {
    to = filed.to,
    etcdImageTag = filed.etcdImageTag,
    reversible = filed.reversible,
    onFailure = filed.onFailure,
    ignoreWindows = filed.ignoreWindows,
    plan,
  } = options;
  const both = (key: 'keep' | 'drop' | 'override') =>
    (filed[key] ?? options[key]) && [...(filed[key] ?? []), ...(options[key] ?? [])];
  const lists = { keep: both('keep'), drop: both('drop'), override: both('override') };
  const request = UpgradeRequest.safeParse({
    ...filed,
    cluster,
    to,
    etcdImageTag,
    reversible,
    onFailure,
    ignoreWindows,
    plan,
    ...lists,
  });
  if (!request.success) throw new Refused(problemsIn(request.error));
  return request.data;
}
