import { readFileSync } from 'node:fs';
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { z } from 'zod';
import { ClusterName, ClusterSettings, matching } from '../lambdas/model/cluster.ts';
import { messageOf, Refused } from '../lambdas/model/errors.ts';
import { describeProblem, listProblems } from '../lambdas/model/problems.ts';

/** How `--local` reaches a cluster. A deployment ignores it. */
const Local = z.strictObject({
  /** A file, relative to clusters.yaml, that stands in for the secret. */
  kubeconfig: z.string().min(1),
  /** Runs the words that follow it as root on a node. `{address}` and `{instance}` are filled in. */
  nodeCommand: z.tuple([z.string()], z.string()),
  /** The nodes' internal addresses, for a cluster with no cloud under it. */
  addresses: z.array(z.union([z.ipv4(), z.ipv6()])).default([]),
  /** A stand-in for EC2, Auto Scaling and Elastic Load Balancing on this machine, such as the lab's. */
  cloudEndpoint: matching(/^http:\/\/127\.0\.0\.1:\d+$/, 'a loopback URL, such as http://127.0.0.1:4566').optional(),
  /** Where nodes send the etcd snapshot, in clear. On loopback, `nodeCommand` must forward `{port}` to here. */
  uploadAddress: z.ipv4().default('127.0.0.1'),
});
export type Local = z.infer<typeof Local>;

const Entry = ClusterSettings.extend({
  account: matching(/^\d{12}$/, 'an AWS account id of 12 digits'),
  region: matching(/^[a-z]{2,4}(-[a-z]+)+-\d$/, 'an AWS region, such as eu-west-1'),
  local: Local.optional(),
});

const ClustersFile = z.strictObject(
  {
    clusters: z
      .record(ClusterName, Entry, { error: 'must list the clusters, each under its name' })
      .refine((all) => Object.keys(all).length > 0, 'name at least one cluster'),
  },
  { error: 'the file must have the key "clusters"' },
);

export const defaultClustersFile = () => process.env.REPLANK_CLUSTERS || 'clusters.yaml';

/** Where the key at this path is, or the nearest one above it. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const pair = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))
    : undefined;
  return (isNode(pair?.key) ? pair.key.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}

function readText(path: string) {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new Refused(
      `Could not read ${path} (${messageOf(error)}). Copy clusters.example.yaml there, or set REPLANK_CLUSTERS.`,
    );
  }
}

/** The clusters that a file describes. Any mistake is reported with its line. */
export function readClustersFile(path: string) {
  const lineCounter = new LineCounter();
  const document = parseDocument(readText(path), { lineCounter, merge: true, prettyErrors: false });
  const refuse = (problems: [offset: number, message: string][]) =>
    new Refused(
      problems.map(([offset, message]) => `${path}:${lineCounter.linePos(offset).line}: ${message}`).join('\n'),
    );
  if (document.errors.length > 0)
    throw refuse(document.errors.map(({ pos, message }) => [pos[0], `not valid YAML: ${message}`]));

  // As a number, an account id would lose its leading zeros.
  visit(document, {
    Pair(_, { key, value }) {
      if (isScalar(key) && key.value === 'account' && isScalar(value)) value.value = value.source;
    },
  });
  let data: unknown;
  try {
    data = document.toJS();
  } catch (error) {
    throw new Refused(`${path}: not valid YAML: ${messageOf(error)}`);
  }
  const parsed = ClustersFile.safeParse(data);
  if (!parsed.success)
    throw refuse(listProblems(parsed.error).map((each) => [offsetOf(document, each.path), describeProblem(each)]));

  return Object.entries(parsed.data.clusters).map(([name, { account, region, local, ...settings }]) => ({
    ...{ name, account, region, local, settings },
    file: path,
  }));
}
export type ClusterEntry = ReturnType<typeof readClustersFile>[number];
