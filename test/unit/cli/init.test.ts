import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { onLoopback } from '../loopback.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { commandLine } from './command-line.ts';

const UID = '0f5c1b1e-7a52-4c57-9d0e-3a1d6b1f2c44';
const TOKEN = 'a-very-secret-token';
const node = (zone: string, address: string) => ({
  spec: { providerID: `aws:///${zone}/i-0123456789abcdef0` },
  status: {
    addresses: [
      { type: 'ExternalIP', address: '192.0.2.1' },
      { type: 'InternalIP', address },
    ],
  },
});

let cluster: { uid: string; nodes: object[]; forbids?: string; isSilent?: boolean; whenAsked?: () => void };
const api = await onLoopback(
  createServer(({ url = '', headers }, response) => {
    if (cluster.isSilent) return;
    cluster.whenAsked?.();
    const { pathname, searchParams } = new URL(url, api.url);
    const answer = (status: number, body: object) =>
      void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (headers.authorization !== `Bearer ${TOKEN}`) return answer(401, {});
    if (pathname === cluster.forbids) return answer(403, {});
    if (pathname === '/api/v1/namespaces/kube-system') return answer(200, { metadata: { uid: cluster.uid } });
    const page = Number(searchParams.get('continue'));
    const metadata = page + 1 < cluster.nodes.length ? { continue: String(page + 1) } : {};
    answer(200, { metadata, items: cluster.nodes.slice(page, page + 1) });
  }),
);
afterAll(api.close);

const scratch = scratchFolder();
let home: string;
let file: string;

function kubeconfig(name: string, { context = 'admin', user = { token: TOKEN } as object, server = api.url } = {}) {
  const config = {
    'current-context': context,
    contexts: [{ name: context, context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'u', user }],
  };
  writeFileSync(join(home, name), JSON.stringify(config));
  return join(home, name);
}
const plugin = (script: string) => ({ exec: { command: process.execPath, args: ['-e', script] } });

// No test may find the developer's real kubeconfig.
beforeEach(() => {
  home = mkdtempSync(join(scratch.path, 'home-'));
  file = join(home, 'clusters.yaml');
  vi.stubEnv('HOME', home);
  vi.stubEnv('KUBECONFIG', kubeconfig('config'));
  cluster = { uid: UID, nodes: [node('eu-west-1a', '10.0.1.10'), node('eu-west-1b', 'fd00::1')] };
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const init = (...words: string[]) => commandLine('--clusters', file, 'init', ...words);
const text = () => readFileSync(file, 'utf8');
const entry = (name = 'new') => readClustersFile(file).find((each) => each.name === name);

describe('a new file', () => {
  it('has what the cluster says, a schema beside it, and no credential', async () => {
    const { exitCode, stdout, stderr } = await init('new', '--account', '012345678901');
    expect([exitCode, stdout]).toEqual([0, '']);
    expect(entry()).toMatchObject({
      account: '012345678901',
      region: 'eu-west-1',
      settings: { uid: UID, kubeconfigSecret: 'replank/new' },
    });
    expect(text()).toMatch(/^# yaml-language-server: \$schema=\.\/clusters\.schema\.json\n/);
    expect(readdirSync(home).sort()).toEqual(['clusters.schema.json', 'clusters.yaml', 'config']);
    expect(text() + stderr).not.toContain(TOKEN);
    expect(stderr).toMatch(
      /replank connect new.*aws-cdk deploy replank-012345678901-eu-west-1 --app replank-app.*replank doctor new/s,
    );
    expect(stderr).toContain("Could not find the Nodes' instances on AWS");
  });

  it('is JSON if its name says so', async () => {
    file = join(home, 'clusters.json');
    await init('one');
    await init('two');
    expect(Object.keys(JSON.parse(text()).clusters)).toEqual(['one', 'two']);
  });

  it.each(['007', 'null', 'no'])('can have a cluster named %s', async (name) => {
    await init(name);
    expect(entry(name)).toBeDefined();
  });
});

const OLD = '{ account: "111111111111", region: us-east-2, kubeconfigSecret: old }';
const BLOCK = `# ours\nclusters:   # all\n    old:  ${OLD}\n    # more to come\n`;

describe('an existing file', () => {
  const json = { clusters: { old: { account: '111111111111', region: 'us-east-2', kubeconfigSecret: 'old' } } };
  it.each([
    ['comments and its own indentation', BLOCK],
    ['no last line end', BLOCK.trimEnd()],
    ['CRLF and a byte order mark', `\uFEFF${BLOCK.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${BLOCK}`, 'utf16le')],
    ['a key after the clusters', `${BLOCK}\n# notes\nx-notes: |\n  text\n`],
    ['document markers', `---\n${BLOCK}...\n`],
    ['anchors', `x-d: &d ${OLD}\nclusters:\n  old:\n    <<: *d\n`],
    ['JSON', JSON.stringify(json, null, '\t')],
    ['JSON on one line', JSON.stringify(json)],
    ['braces', `clusters: { old: ${OLD}, } # all\n`],
    ['empty braces', 'clusters: {}\n'],
    ['no cluster yet', 'clusters: # none\nx-a: 1\n'],
    ['only a comment', '# soon'],
    ['nothing', ''],
  ])('with %s keeps every byte', async (_, content) => {
    const before = Buffer.from(content);
    writeFileSync(file, before);
    expect(await init('new')).toMatchObject({ exitCode: 0 });
    const after = readFileSync(file);
    const differs = before.findIndex((byte, index) => byte !== after[index]);
    const rest = before.subarray(differs < 0 ? before.length : differs);
    expect(after.subarray(after.length - rest.length)).toEqual(rest);
    expect(entry()?.settings.uid).toBe(UID);
    if (before.includes('\r')) expect(text()).not.toMatch(/(?<!\r)\n/);
    if (before.includes('"clusters"')) expect(JSON.parse(text()).clusters.old).toEqual(json.clusters.old);
  });

  it('keeps its mode, and stays a link', async () => {
    const target = join(home, 'real.yaml');
    writeFileSync(target, BLOCK);
    chmodSync(target, 0o640);
    symlinkSync(target, file);
    await init('new');
    expect([lstatSync(file).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o640]);
    expect(entry()).toBeDefined();
  });

  it('keeps an edit made while the cluster was being asked', async () => {
    cluster.whenAsked = () => writeFileSync(file, BLOCK);
    await init('new');
    expect(readClustersFile(file).map(({ name }) => name)).toEqual(['old', 'new']);
  });

  it.each([
    ['its layout leaves no safe place', Buffer.from(`x-all: &all { old: ${OLD} }\nclusters: *all\n`)],
    ['it is not valid UTF-8', Buffer.from(`# é\n${BLOCK}`, 'latin1')],
  ])('is left alone, and the entry printed, if %s', async (cause, content) => {
    writeFileSync(file, content);
    expect(await init('new')).toEqual({
      exitCode: 2,
      stdout: expect.stringMatching(/^ {2}new:\n/),
      stderr: expect.stringContaining(cause),
    });
    expect(readFileSync(file)).toEqual(content);
  });

  it.each([
    [BLOCK, 'has a cluster "old" already'],
    [BLOCK.replace('region', 'regoin'), 'did you mean "region"?'],
  ])('is left alone if it has the name, or a mistake', async (content, message) => {
    writeFileSync(file, content);
    expect(await init('old')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
    expect(text()).toBe(content);
  });

  it('is warned of one cluster under two names', async () => {
    await init('one');
    expect((await init('two')).stderr).toContain('"one" has the same uid');
  });
});

describe('the account and the region', () => {
  it('come from the other clusters if those agree', async () => {
    cluster.nodes = [{ spec: {} }];
    writeFileSync(file, BLOCK);
    expect((await init('new')).stderr).toContain('The account 111111111111 is taken from the other clusters');
    expect(entry()).toMatchObject({ account: '111111111111', region: 'us-east-2' });
  });

  it('are placeholders if they do not', async () => {
    writeFileSync(file, `${BLOCK}    other: ${OLD.replace('111', '222')}\n`);
    expect((await init('new')).stderr).toContain('The account 000000000000 is a placeholder');
    expect(entry()).toMatchObject({ account: '000000000000', region: 'eu-west-1' });
  });

  it.each([
    ['us-west-2-lax-1a', 'us-west-2'],
    ['us-gov-west-1b', 'us-gov-west-1'],
  ])('the zone %s is in %s', async (zone, region) => {
    cluster.nodes = [node(zone, '10.0.0.1')];
    await init('new');
    expect(entry()?.region).toBe(region);
  });

  it('are still called placeholders when another entry has the same ones', async () => {
    cluster.nodes = [];
    await init('one');
    expect((await init('two')).stderr).toMatch(/account 0+ is a placeholder.*region us-east-1 is a placeholder/s);
  });

  it('--region wins over the Nodes, with a warning', async () => {
    expect((await init('new', '--region', 'us-east-2')).stderr).toContain('but the Nodes are in eu-west-1');
    expect(entry()?.region).toBe('us-east-2');
  });
});

describe('the entry is still written', () => {
  it.each([
    ['the cluster', { token: TOKEN }],
    ['an exec plugin', plugin('setTimeout(() => {}, 3000)')],
  ])('when %s does not answer', async (_, user) => {
    cluster.isSilent = true;
    const timeout = AbortSignal.timeout.bind(AbortSignal);
    vi.spyOn(AbortSignal, 'timeout').mockImplementation(() => timeout(200));
    const { exitCode, stderr } = await init('new', '--kubeconfig', kubeconfig('other', { user }));
    expect(exitCode).toBe(0);
    expect(stderr).toMatch(/no answer within 10 s.*has no uid.*region us-east-1 is a placeholder/s);
    expect(entry()?.settings).not.toHaveProperty('uid');
  });

  it('with the region, when only the namespace is forbidden', async () => {
    cluster.forbids = '/api/v1/namespaces/kube-system';
    expect((await init('new')).stderr).toContain(`kube-system at ${api.url}: 403 Forbidden`);
    expect(entry()?.region).toBe('eu-west-1');
  });

  it('when there is no kubeconfig at all', async () => {
    vi.stubEnv('KUBECONFIG', '');
    expect((await init('new')).stderr).toContain('no cluster was asked');
    expect(entry()).toBeDefined();
  });
});

describe('the kubeconfig', () => {
  it('is ~/.kube/config without KUBECONFIG, and may have an exec plugin', async () => {
    vi.stubEnv('KUBECONFIG', '');
    mkdirSync(join(home, '.kube'));
    kubeconfig('.kube/config', { user: plugin(`console.log('{"status":{"token":"${TOKEN}"}}')`) });
    await init('new');
    expect(entry()?.settings.uid).toBe(UID);
  });

  it('may be several files, of which the first to have a name wins', async () => {
    const second = kubeconfig('second', { context: 'second', user: { token: 'wrong' } });
    vi.stubEnv('KUBECONFIG', [join(home, 'absent'), join(home, 'config'), second].join(delimiter));
    expect((await init('new', '--context', 'second')).stderr).toContain('replank connect new --context second');
    expect(entry()?.settings.uid).toBe(UID);
  });

  it.each([
    ['its URL', () => kubeconfig('other', { server: api.url.replace('//', `//me:${TOKEN}@`), user: {} })],
    ["a plugin's malformed answer", () => kubeconfig('other', { user: plugin(`console.log('${TOKEN}')`) })],
    ['a malformed token', () => kubeconfig('other', { user: { token: `${TOKEN}\nmore` } })],
    ['its malformed YAML', () => scratch.write('malformed', `users: [\n  token: ${TOKEN}\n}`)],
  ])('does not give away a credential in %s', async (_, make) => {
    const { stdout, stderr } = await init('new', '--kubeconfig', make());
    expect(stdout + stderr + (existsSync(file) ? text() : '')).not.toContain(TOKEN.slice(0, 8));
  });

  it('and the cluster cannot write into the file', async () => {
    const lines = ['\n', '\r', '\u0085', '\u2028'].map((end) => `${end}    onFailure: park`).join('');
    cluster = { uid: `${UID}"${lines}`, nodes: [node(`eu-west-1a${lines}`, `10.0.0.1${lines}`)] };
    expect(await init('new', '--kubeconfig', kubeconfig('other', { context: `a${lines}` }))).toMatchObject({
      exitCode: 0,
    });
    expect(entry()?.settings.onFailure).toBe('roll-back');
    expect(text()).toMatch(/^[ -~\n]*$/);
  });
});

it.each([
  ['New', 'cluster: must be a name of up to 40 lower-case'],
  ['new --account 123', '--account: must be an AWS account id'],
  ['new --region Ireland', '--region: must be an AWS region'],
  ['new --context other', 'Give --context one of admin'],
  ['new --kubeconfig absent.conf', 'absent.conf: there is no such file'],
])('init %s is bad input, and writes nothing', async (line, message) => {
  expect(await init(...line.split(' '))).toEqual({ exitCode: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect(readdirSync(home)).toEqual(['config']);
});
