import * as z from 'zod';
import { Entry } from '../../cdk/clusters-file.ts';
import { ClusterName } from '../../core/api/cluster-settings.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { Refused } from '../../core/run/errors.ts';
import { addEntry, openDraft, writeSchemaBeside } from '../init/clusters-draft.ts';
import { type Choice, newEntry } from '../init/entry.ts';
import type { Options } from '../invocation.ts';
import { say } from '../terminal.ts';

interface InitOptions extends Options {
  kubeconfig?: string;
  context?: string;
  account?: string;
}

const Arguments = z.object({
  cluster: ClusterName.refine((name) => !(name in Object.prototype), 'is reserved; choose another name'),
  '--account': Entry.shape.account.optional(),
  '--region': Entry.shape.region.optional(),
});

const PLACEHOLDERS = { account: '000000000000', region: 'us-east-1' };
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

/** The suggested kubectl command needs the same kubeconfig and context, or it would reach another cluster. */
const kubectlFor = ({ kubeconfig, context }: InitOptions) =>
  Object.entries({ kubeconfig, context }).reduce(
    (line, [option, value]) => (value ? `${line} --${option} '${value.replaceAll("'", "'\\''")}'` : line),
    'kubectl',
  );

const nextSteps = (name: string, secret: string, kubectl: string) => `
Next (docs/deploying.md has the details):
  1. Make replank's account in the cluster:  replank rbac | ${kubectl} apply -f -
  2. Store a kubeconfig with its token:      aws secretsmanager create-secret --name ${secret} --secret-string file://FILE
  3. Deploy:                                 npx cdk deploy --all
  4. See that replank reaches the cluster:   replank doctor ${name}`;

export async function initCommand(name: string, options: InitOptions) {
  const given = Arguments.safeParse({ cluster: name, '--account': options.account, '--region': options.region });
  if (!given.success) throw new Refused(problemsIn(given.error));
  // The file is read before discovery, to fail early, and again afterwards, so that an edit made meanwhile is kept.
  openDraft(options.clusters, name);
  // Imported only now, so that other commands do not load client-node.
  const found = await (await import('../init/discovery.ts')).discover(options);
  const draft = openDraft(options.clusters, name);

  const others = Object.values(draft.clusters);
  const account = choose('account', options.account, others);
  const region = choose('region', options.region ?? onlyValue(found.regions), others);
  const entry = newEntry(name, account, region, found);
  for (const warning of found.warnings) say(`${warning}.`);
  addEntry(draft, entry);
  say(`Added "${name}" to ${draft.path}${found.source ? `, from ${found.source}` : ''}.`);
  writeSchemaBeside(draft.path);

  if (!found.uid) say('The entry has no uid, so replank will record the UID of the first cluster that it reaches.');
  if (found.addresses.length === 0) say("The entry lacks the nodes' addresses, which only --local needs.");
  for (const [key, { value, remark }] of Object.entries({ account, region }))
    if (remark) say(`The ${key} ${value} is ${remark}.`);
  if (found.regions.some((each) => each !== region.value))
    say(`The entry's region is ${region.value}, but the Nodes are in ${found.regions.join(' and ')}. Check it.`);
  const duplicate = found.uid && Object.keys(draft.clusters).find((each) => draft.clusters[each]?.uid === found.uid);
  if (duplicate)
    say(`"${duplicate}" has the same uid, so both name one cluster. Check the context, and remove one of them.`);
  say(nextSteps(name, entry.data.kubeconfigSecret, kubectlFor(options)));
  return 0;
}
