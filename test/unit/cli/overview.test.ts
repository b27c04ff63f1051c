import { createServer } from 'node:http';
import { json, text } from 'node:stream/consumers';
import { afterAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { labelSelector } from '../../../cli/label-selector.ts';
import { onLoopback } from '../loopback.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { commandLine } from './command-line.ts';

const ACCOUNTS: Record<string, string> = { shop: '111111111111', bank: '222222222222' };
const asked: string[] = [];

/** The role's key is its name. */
const assumedRoleFor = (body: string) =>
  `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>${new URLSearchParams(body).get('RoleArn')?.split('/').at(-1)}</AccessKeyId><SecretAccessKey>test</SecretAccessKey><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`;

/** Each profile's key is its name. `silent` never gets an answer, and a key of no account is refused. */
const aws = await onLoopback(
  createServer(async (request, response) => {
    const [, key = '', region] = /Credential=(\w+)\/\d+\/([\w-]+)/.exec(request.headers.authorization ?? '') ?? [];
    if (request.headers.authorization.includes('/sts/')) return void response.end(assumedRoleFor(await text(request)));
    const { Name } = (await json(request)) as { Name?: string };
    const account = ACCOUNTS[key];
    if (Name === '/replank/deployment') asked.push(`${key} ${region}`);
    if (key === 'silent') return;
    if (!account)
      return void response.writeHead(400).end('{"__type":"ExpiredTokenException","message":"The token has expired"}');
    const Value = JSON.stringify({ account, table: 'runs', queueUrl: aws.url, approvalUrl: aws.url });
    response.end(JSON.stringify(Name ? { Parameter: { Value } } : {}));
  }),
);
afterAll(() => aws.close());

const folder = scratchFolder();
const profiles = ['shop', 'bank', 'expired', 'silent'].map(
  (name) => `[${name}]\naws_access_key_id=${name}\naws_secret_access_key=test\n`,
);
vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', folder.write('credentials', profiles.join('')));
vi.stubEnv('AWS_CONFIG_FILE', folder.write('config', ''));

const entry = (profile: string, region: string, env: string, account = ACCOUNTS[profile] ?? '333333333333') =>
  `{ account: "${account}", region: ${region}, profile: ${profile}, labels: { env: ${env} }, kubeconfigSecret: k }`;
const clusters = folder.write(
  'clusters.yaml',
  `clusters:
  shop-a: ${entry('shop', 'eu-west-1', 'prod')}
  shop-b: ${entry('shop', 'eu-west-1', 'test')}
  shop-us: ${entry('shop', 'us-east-2', 'prod')}
  bank: ${entry('bank', 'eu-west-1', 'prod')}
  expired: ${entry('expired', 'eu-west-1', 'broken')}
  silent: ${entry('silent', 'eu-west-1', 'broken')}
  absent: ${entry('absent', 'eu-west-1', 'broken')}
  misplaced: ${entry('bank', 'eu-west-1', 'broken', '444444444444')}`,
);
const replank = (line: string) => commandLine('--clusters', clusters, ...line.split(' '));
beforeEach(() => void asked.splice(0));

it('lists every account in one table, with those that it cannot ask as unknown, and says why', async () => {
  const { exitCode, stdout, stderr } = await replank('status');
  expect(stdout.trimEnd().split('\n')).toEqual(
    [
      /^CLUSTER +ACCOUNT +REGION +STATE/,
      /^shop-a +111111111111 +eu-west-1 +none$/,
      /^shop-b +111111111111 +eu-west-1 +none$/,
      /^shop-us +111111111111 +us-east-2 +none$/,
      /^bank +222222222222 +eu-west-1 +none$/,
      /^expired .* unknown +The token has expired$/,
      /^silent .* unknown +No answer within 8 s\.$/,
      /^absent .* unknown +Found no credentials of the profile "absent"/,
      /^misplaced .* unknown +The credentials of the profile "bank" are for account 222222222222/,
    ].map((row) => expect.stringMatching(row)),
  );
  expect(stderr).toContain('Sign in to account 333333333333');
  expect(exitCode).toBe(1);
});

it('connects once to each account and region that the selector leaves', async () => {
  const { exitCode, stdout } = await replank('status -l env!=broken -o json');
  expect(JSON.parse(stdout).clusters).toHaveLength(4);
  expect([exitCode, asked.sort()]).toEqual([0, ['bank eu-west-1', 'shop eu-west-1', 'shop us-east-2']]);
});

it('reaches an account through roleArn, with the credentials of another', async () => {
  const viaRole = entry('shop', 'eu-west-1', 'prod', ACCOUNTS.bank).replace(
    '{',
    `{ roleArn: "arn:aws:iam::${ACCOUNTS.bank}:role/bank",`,
  );
  const { exitCode } = await commandLine(
    'status',
    '--clusters',
    folder.write('roles.yaml', `clusters: { bank: ${viaRole} }`),
  );
  expect([exitCode, asked]).toEqual([0, ['bank eu-west-1']]);
});

it('narrows the table to a region', async () => {
  expect(JSON.parse((await replank('status --region us-east-2 -o json')).stdout)).toEqual({
    clusters: [{ cluster: 'shop-us', account: '111111111111', region: 'us-east-2', state: 'none' }],
  });
});

it("takes --profile over the cluster's own, and carries it into the commands that it suggests", async () => {
  const { stdout } = await replank('status shop-a --profile shop');
  expect(stdout).toContain(`replank doctor shop-a --clusters ${clusters} --profile shop`);
  expect(await replank('pause shop-a --profile bank')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/are for account 222222222222, and .* puts "shop-a" in 111111111111/),
  });
});

it.each([
  ['pause bank --region us-east-2', /puts "bank" in eu-west-1, and not in us-east-2/],
  ['status -l env=dev', /has no cluster with the labels env=dev/],
  ['status -l env=prod,', /"" does not select by a label/],
  ['status --selector=', /"" does not select by a label/],
  ['status bank -l env=prod', /Name a cluster or give --selector/],

  ['approve bank --digest abc', /^--digest: must be the plan's digest/],
])('refuses `%s` without asking AWS', async (line, message) => {
  expect(await replank(line)).toEqual({ exitCode: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(asked).toEqual([]);
});

describe('a selector', () => {
  const labels = { env: 'prod', 'example.com/tier': 'edge' };
  it.each([
    ['env=prod', true],
    ['env == prod, example.com/tier!=edge', false],
    ['zone!=a', true],
    ['env in (dev, prod),example.com/tier', true],
    ['env notin (dev,prod)', false],
    ['!env', false],
    ['constructor', false],
  ])('%s gives %s', (text, isSelected) => expect(labelSelector(text)(labels)).toBe(isSelected));
});
