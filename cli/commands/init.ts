import { STSClient } from '@aws-sdk/client-sts';
import { pick } from 'es-toolkit';
import * as z from 'zod';
import { defaultClustersFile, Entry, PLACEHOLDER_ACCOUNT } from '../../cdk/clusters-file.ts';
import { ClusterName } from '../../core/api/cluster-settings.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';
import { clientConfigFor } from '../credentials.ts';
import { addEntry, openDraft, writeSchemaBeside } from '../init/clusters-draft.ts';
import type { Discovery } from '../init/discovery.ts';
import { type Choice, newEntry } from '../init/entry.ts';
import type { Options } from '../invocation.ts';
import { asFlags, commandsFor } from '../invocation.ts';
import { columns, forShell, indent, say } from '../terminal.ts';

interface InitOptions extends Options {
  account?: string;
  roleArn?: string;
}

const Arguments = z.object({
  cluster: ClusterName.refine((name) => !(name in Object.prototype), 'is reserved; choose another name'),
  '--account': Entry.shape.account.optional(),
  '--role-arn': Entry.shape.roleArn,
  '--region': Entry.shape.region.optional(),
});

const PLACEHOLDERS = { account: PLACEHOLDER_ACCOUNT, region: 'us-east-1' };
type Place = typeof PLACEHOLDERS;

const onlyValue = (values: string[]) => (new Set(values).size === 1 ? values[0] : undefined);

function choose(key: keyof Place, known: string | undefined, others: Place[]): Choice {
  if (known) return { value: known };
  // us-east-1 is also a real region, so it counts as a placeholder only together with the placeholder account.
  const real = others.filter((other) => other.account !== PLACEHOLDERS.account || other[key] !== PLACEHOLDERS[key]);
  const shared = onlyValue(real.map((other) => other[key]));
  return shared
    ? { value: shared, remark: 'taken from the other clusters; check it' }
    : { value: PLACEHOLDERS[key], remark: 'a placeholder; correct it before you deploy' };
}

/** Asks AWS about the Nodes' instances. A failure is only a warning, since the entry can be completed by hand. */
async function askAws(name: string, { nodes, endpoint, regions, warnings }: Discovery, options: InitOptions) {
  if (options.local || nodes.length === 0) return undefined;
  try {
    const { profile } = options;
    const region = options.region ?? onlyValue(regions) ?? (await new STSClient({ profile }).config.region());
    const config = await clientConfigFor({ account: options.account, region, profile, roleArn: options.roleArn });
    const { discoverOnAws } = await import('../init/aws-settings.ts');
    return await discoverOnAws({ ...config, maxAttempts: 2 }, name, nodes, endpoint, warnings);
  } catch (error) {
    warnings.push(
      `Could not find the Nodes' instances on AWS, so the entry has no pools and no relay: ${messageOf(error).replace(/\.$/, '')}`,
    );
    return undefined;
  }
}

function nextSteps(name: string, { account, region }: Place, options: InitOptions) {
  const { kubeconfig, context, profile, clusters } = options;
  const replank = commandsFor(name, { clusters });
  const cdk = (...words: string[]) => ['npx', 'aws-cdk', ...words, ...asFlags({ profile })].map(forShell).join(' ');
  const file = clusters === defaultClustersFile() ? '' : `REPLANK_CLUSTERS=${forShell(clusters)} `;
  const steps = [
    [replank('connect', ...asFlags({ kubeconfig, context })), 'RBAC, the credential and tags; it asks first'],
    [cdk('bootstrap', `aws://${account}/${region}`), 'once for each account and region'],
    [
      file + cdk('deploy', `replank-${account}-${region}`, '--app', 'replank-app'),
      'and again after each change to the file',
    ],
    [replank('doctor'), 'checks the deployment'],
    [replank('plan'), 'with --to VERSION, plans an upgrade'],
  ];
  return `\nNext:\n${indent(columns(steps.map(([command = '', why]) => [command, `# ${why}`])))}`;
}

export async function initCommand(name: string, options: InitOptions) {
  const given = Arguments.safeParse({
    cluster: name,
    '--account': options.account,
    '--role-arn': options.roleArn,
    '--region': options.region,
  });
  if (!given.success) throw new Refused(problemsIn(given.error));
  // The file is read before discovery, to fail early, and again afterwards, so that an edit made meanwhile is kept.
  openDraft(options.clusters, name);
  // Imported only now, so that other commands do not load client-node.
  const found = await (await import('../init/discovery.ts')).discover(options);
  const onAws = await askAws(name, found, options);
  if (onAws && options.account && options.account !== onAws.account)
    throw new Refused(
      `The Nodes' instances are in the account ${onAws.account}, and not in ${options.account}. Leave --account out.`,
    );
  const draft = openDraft(options.clusters, name);

  const others = Object.values(draft.clusters);
  const account = choose('account', options.account ?? onAws?.account, others);
  const region = choose('region', options.region ?? onAws?.region ?? onlyValue(found.regions), others);
  const entry = newEntry(name, {
    account,
    region,
    ...pick(options, ['profile', 'roleArn']),
    uid: found.uid,
    settings: onAws?.settings,
  });
  for (const warning of found.warnings) say(`${warning}.`);
  addEntry(draft, entry);
  say(`Added "${name}" to ${draft.path}${found.source ? `, from ${found.source}` : ''}:`);
  say(indent(entry.lines('  ').join('\n')));
  writeSchemaBeside(draft.path);

  if (!found.uid) say('The entry has no uid, so replank will record the UID of the first cluster that it reaches.');
  if (entry.data.relay) say("The API's endpoint is private, so the deployment gets a relay in the cluster's VPC.");
  if (entry.data.pools)
    say('Each pool is upgraded in place. To have its nodes replaced, remove its "strategy" and give it "amis".');
  for (const [key, { value, remark }] of Object.entries({ account, region }))
    if (remark) say(`The ${key} ${value} is ${remark}.`);
  if (found.regions.some((each) => each !== region.value))
    say(`The entry's region is ${region.value}, but the Nodes are in ${found.regions.join(' and ')}. Check it.`);
  const duplicate = found.uid && Object.keys(draft.clusters).find((each) => draft.clusters[each]?.uid === found.uid);
  if (duplicate)
    say(`"${duplicate}" has the same uid, so both name one cluster. Check the context, and remove one of them.`);
  say(nextSteps(name, entry.data, options));
  return 0;
}
