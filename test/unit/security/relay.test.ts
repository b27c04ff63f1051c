import { randomBytes } from 'node:crypto';
import { createServer as createPlainServer, type RequestListener } from 'node:http';
import { createServer } from 'node:https';
import { json, text } from 'node:stream/consumers';
import { afterAll, beforeEach, expect, it, vi } from 'vitest';
import { relay } from '../../../lambdas/relay/relay.ts';
import { activation } from '../../../local/services/vpc.ts';
import { selfSigned } from '../../../local/simulator/private-endpoint.ts';
import { VirtualClock } from '../../../local/virtual-clock.ts';
import { onLoopback } from '../loopback.ts';

const TOKEN = 'the-credential';
const [own, other] = await Promise.all([selfSigned('kubernetes'), selfSigned('kubernetes')]);

let serve: RequestListener;
let arrived: { url?: string; headers: object; body: string }[];
let strays = 0;
let largestAnswer = 0;
let lambdaError: string | undefined;

const elsewhere = await onLoopback(createPlainServer().on('connection', () => strays++));
const server = await onLoopback(
  createServer(own, async (request, response) => {
    arrived.push({ url: request.url, headers: request.headers, body: await text(request) });
    serve(request, response);
  }),
);
const ENDPOINT = server.url.replace('http', 'https');
const lambda = await onLoopback(
  createPlainServer(async (request, response) => {
    if (lambdaError) return response.writeHead(409, { 'x-amzn-errortype': lambdaError }).end('{"message":"No"}');
    const answer = JSON.stringify(await relay(ENDPOINT, await json(request)));
    largestAnswer = Math.max(largestAnswer, answer.length);
    return response.end(answer);
  }),
);
vi.stubEnv('AWS_ENDPOINT_URL', lambda.url);
const { Api, listAllPages: allOf } = await import('../../../lambdas/clients/kubernetes/api.ts');
const { Relay } = await import('../../../lambdas/clients/kubernetes/relay.ts');

afterAll(() => Promise.all([elsewhere, server, lambda].map(({ close }) => close())));
beforeEach(() => {
  [arrived, lambdaError] = [[], undefined];
  serve = (_, response) => response.writeHead(200, { 'content-type': 'application/json' }).end('{"items":[]}');
});

function apiWith(cluster = {}, token = TOKEN) {
  const trusted = { 'certificate-authority-data': btoa(own.cert), 'tls-server-name': 'kubernetes' };
  const kubeconfig = {
    'current-context': 'only',
    contexts: [{ name: 'only', context: { cluster: 'only', user: 'only' } }],
    clusters: [{ name: 'only', cluster: { server: ENDPOINT, ...trusted, ...cluster } }],
    users: [{ name: 'only', user: { token } }],
  };
  return new Api(JSON.stringify(kubeconfig), undefined, new Relay('a', ENDPOINT));
}
const listNodes = (api = apiWith()) => api.call('list nodes', ({ core }) => core.listNode());
const REQUEST = {
  kind: 'request',
  method: 'GET',
  path: '/api/v1/nodes',
  trust: { ca: own.cert, name: 'kubernetes' },
  headers: { Authorization: TOKEN },
};

it('carries a request with its body and credential, and a refusal with its words', async () => {
  serve = (_, response) => response.writeHead(409, { 'content-type': 'application/json' }).end('{"message":"é taken"}');
  const body = [{ op: 'add', path: '/é', value: 1 }];
  await expect(apiWith().call('patch', ({ core }) => core.patchNode({ name: 'w1', body }))).rejects.toThrow(
    'could not patch: 409 é taken',
  );
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json-patch+json' };
  expect(arrived).toMatchObject([{ url: '/api/v1/nodes/w1', headers, body: JSON.stringify(body) }]);
});

it("carries a deletion's preconditions", async () => {
  const body = { preconditions: { uid: 'é' } };
  await apiWith().call('delete', ({ core }) => core.deleteNode({ name: 'w1', body }));
  expect(arrived).toMatchObject([{ body: JSON.stringify(body) }]);
});

it.each([
  [{ 'certificate-authority-data': btoa(other.cert) }, 'SELF_SIGNED'],
  [{ 'certificate-authority-data': undefined }, 'SELF_SIGNED'],
  [{ 'tls-server-name': 'other.example' }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
])('sends nothing to a server that it cannot verify (%#)', async (cluster, code) => {
  await expect(listNodes(apiWith(cluster))).rejects.toThrow(code);
  expect(arrived).toEqual([]);
});

it.each([
  [{ server: elsewhere.url }, 'relay reaches only'],
  [{ server: `${ENDPOINT}/prefix` }, 'relay reaches only'],
  [{ 'insecure-skip-tls-verify': true }, 'takes neither'],
  [{ 'proxy-url': elsewhere.url }, 'takes neither'],
])('is not used with a kubeconfig that says otherwise (%#)', (cluster, words) => {
  expect(() => apiWith(cluster)).toThrow(words);
});

it('follows no redirect, and takes no host from a call', async () => {
  const { host, hostname, port } = new URL(elsewhere.url);
  const more = { host: hostname, hostname, port, endpoint: elsewhere.url, rejectUnauthorized: false };
  await relay(ENDPOINT, { ...REQUEST, ...more, headers: { Host: host } });
  expect(arrived).toMatchObject([{ headers: { host: new URL(ENDPOINT).host } }]);
  for (const path of [`${elsewhere.url}/api/v1`, `//${host}/api/v1`, '/api/v1 HTTP/1.1\r\nHost: a', '/metrics'])
    expect(await relay(ENDPOINT, { ...REQUEST, path })).toEqual({ error: 'the relay does not carry such a request' });

  serve = (_, response) => response.writeHead(307, { location: elsewhere.url }).end();
  await expect(listNodes()).rejects.toThrow('307');
  expect(strays).toBe(0);
});

it('tells an error by its code, which cannot quote the credential', async () => {
  const broken = { ...REQUEST, headers: { Authorization: `${TOKEN}\n` } };
  expect(await relay(ENDPOINT, broken)).toEqual({ error: 'ERR_INVALID_CHAR' });
  serve = (_, response) => response.writeHead(200).write('{', () => response.destroy());
  expect(await relay(ENDPOINT, REQUEST)).toEqual({ error: 'ECONNRESET' });
});

it("reads a list in smaller pages where one would not fit in Lambda's answer", async () => {
  const pods = Array.from({ length: 100 }, (_, index) => ({
    metadata: { name: String(index), annotations: { noise: randomBytes(50_000).toString('base64') } },
  }));
  serve = ({ url = '' }, response) => {
    const query = new URL(url, ENDPOINT).searchParams;
    const start = Number(query.get('continue'));
    const end = start + Number(query.get('limit'));
    const page = { items: pods.slice(start, end), metadata: { continue: end < pods.length ? String(end) : '' } };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(page));
  };
  const names = await apiWith().call('list pods', ({ core }) =>
    allOf(
      (page) => core.listPodForAllNamespaces(page),
      ({ metadata }) => metadata?.name,
    ),
  );
  expect(names).toEqual(pods.map(({ metadata }) => metadata.name));
  expect(arrived.map(({ url }) => /limit=(\d+)/.exec(url ?? '')?.[1])).toEqual(['250', '63', '250']);
  expect(largestAnswer).toBeLessThan(6 * 1024 * 1024);
});

it('is waited for while Lambda connects it, and not when it is missing', async () => {
  lambdaError = 'ResourceConflictException';
  await expect(new Relay('b', ENDPOINT).wake()).rejects.toMatchObject({ name: 'NotYet' });
  lambdaError = 'ResourceNotFoundException';
  await new Relay('b', ENDPOINT).wake();
  await expect(listNodes()).rejects.toThrow('could not list nodes');
});

it('the local Lambda lets a function in a VPC go Inactive after two idle weeks', async () => {
  const clock = new VirtualClock();
  const requireActive = activation(clock);
  const after = async (seconds: number) => clock.skip(seconds).then(() => requireActive('relay'));
  await expect(after(0)).rejects.toThrow('inactive');
  await expect(after(59)).rejects.toThrow('pending');
  await after(1);
  await after(13 * 86_400);
  await expect(after(15 * 86_400)).rejects.toThrow('inactive');
});
