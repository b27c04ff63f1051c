import { type ClusterEntry, defaultClustersFile, readClustersFile } from '../cdk/clusters-file.ts';
import type { Intent, ResumeOptions } from '../core/api/intent.ts';
import { UpgradeRequest } from '../core/api/request.ts';
import { problemsIn } from '../core/api/validation-errors.ts';
import { onlyIf } from '../core/lists.ts';
import { Refused } from '../core/run/errors.ts';
import type { LocalCluster } from '../local/open.ts';
import { labelSelector } from './label-selector.ts';
import { readRequestFile } from './request-file.ts';
import { forShell } from './terminal.ts';

/** A cluster that is in no clusters file, and where it is in words. */
export interface SshCluster {
  entry: LocalCluster;
  place: string;
}

/** The options that every command has. */
export interface Options {
  clusters: string;
  local?: boolean;
  profile?: string;
  region?: string;
  kubeconfig?: string;
  context?: string;
  ssh?: boolean;
  binaries?: string;
  /** Set with --ssh, once the kubeconfig's cluster has been looked up. */
  sshCluster?: SshCluster;
  output: 'text' | 'json' | 'markdown';
}

export interface UpgradeOptions extends Options, ResumeOptions {
  kind?: Intent['kind'];
  to?: string;
  only?: string[];
  pools?: Intent['pools'];
  planOnly?: boolean;
  file?: string;
  plan?: string;
  etcdImageTag?: string;
  reversible?: boolean;
  onFailure?: string;
}

export interface ActionOptions extends Options, ResumeOptions {
  run?: string;
  snapshot?: string;
  reason?: string;
  yes?: boolean;
}

export function requireConfirmable({ yes }: { yes?: boolean }) {
  if (!yes && !process.stdin.isTTY) throw new Refused('There is no terminal to ask for confirmation on. Add --yes.');
}

const clustersIn = ({ clusters: file, profile }: Options) =>
  readClustersFile(file).map((cluster) => ({ ...cluster, profile: profile ?? cluster.profile }));

/** --region must agree with the clusters file, so that no command reaches a same-named cluster in another region. */
export function clusterNamed(name: string, options: Options): LocalCluster {
  if (options.sshCluster) return options.sshCluster.entry;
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

/** The clusters that match --selector and --region, in the file's order. Throws if there is none. */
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

/** Names the account and region before a change. By then the connection has checked that the credentials match. */
export function describePlace({ account, region, profile, roleArn }: ClusterEntry, { local, sshCluster }: Options) {
  if (sshCluster) return sshCluster.place;
  const way = local
    ? ', from this machine'
    : roleArn
      ? `, as ${roleArn}`
      : profile
        ? `, with the profile ${profile}`
        : '';
  return `account ${account}, ${region}${way}`;
}

export const asFlags = (options: Record<string, string | undefined>) =>
  Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, value]));

/** Returns a function that builds command lines for the user to paste, with this command's connection options. */
export function commandsFor(cluster: string, options: Partial<Options>) {
  const { clusters, profile, local, ssh, kubeconfig, context } = options;
  const named = asFlags({ clusters: clusters === defaultClustersFile() ? undefined : clusters, profile });
  const common = ssh
    ? [...asFlags({ kubeconfig, context }), '--ssh']
    : [...named, ...onlyIf(local === true, '--local')];
  return (verb: string, ...words: string[]) =>
    ['replank', verb, ...onlyIf(!ssh, cluster), ...words, ...common].map(forShell).join(' ');
}

export const requestFromFile = ({ file }: UpgradeOptions) => (file === undefined ? {} : readRequestFile(file));

/** Builds the request. An option replaces the request file's value, or is appended to the file's list. */
export function requestFor(cluster: string, options: UpgradeOptions, fromFile = requestFromFile(options)) {
  if (fromFile.cluster && fromFile.cluster !== cluster) {
    throw new Refused(
      `${options.file} is a request for "${fromFile.cluster}", and not for "${cluster}". Correct one of them.`,
    );
  }
  const combined = (key: 'keep' | 'drop' | 'override') =>
    (fromFile[key] ?? options[key]) && [...(fromFile[key] ?? []), ...(options[key] ?? [])];
  const request = UpgradeRequest.safeParse({
    ...fromFile,
    cluster,
    kind: options.kind ?? fromFile.kind,
    to: options.to ?? fromFile.to,
    only: options.only ?? fromFile.only,
    pools: options.pools ?? fromFile.pools,
    stopAfter: options.stopAfter ?? fromFile.stopAfter,
    planOnly: options.planOnly,
    etcdImageTag: options.etcdImageTag ?? fromFile.etcdImageTag,
    reversible: options.reversible ?? fromFile.reversible,
    onFailure: options.onFailure ?? fromFile.onFailure,
    ignoreWindows: options.ignoreWindows ?? fromFile.ignoreWindows,
    plan: options.plan,
    keep: combined('keep'),
    drop: combined('drop'),
    override: combined('override'),
  });
  if (!request.success) throw new Refused(problemsIn(request.error));
  return request.data;
}
