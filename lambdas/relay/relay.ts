/** Every call holds the cluster's credential, so nothing here logs or throws, and errors are told by their codes. */
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { pipeline } from 'node:stream';
import { createGzip } from 'node:zlib';
import { type RelayAnswer, RelayCall, TOO_LARGE } from '../../core/api/relay.ts';
import { codeOf, probe, verifiedTls } from '../clients/kubernetes/probe.ts';

/** In base64, a little under the 6 MB that Lambda returns. */
const MOST_BYTES = 4_400_000;
/** By then the caller has given up. */
const DEADLINE_MS = 15_000;

/** A redirect is an answer like any other, and is not followed. */
async function carry(endpoint: string, { kind: _, trust, body, ...sent }: RelayCall & { kind: 'request' }) {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  // A connection of its own: one that was kept while the function was frozen may lead to a server that has gone.
  const outgoing = request({ ...sent, ...verifiedTls(endpoint, trust), agent: false, signal });
  // Node would send the body of a DELETE with no length, and the server would not see its preconditions.
  if (body) outgoing.setHeader('Content-Length', Buffer.byteLength(body));
  const [response] = (await once(outgoing.on('error', () => {}).end(body), 'response')) as [IncomingMessage];
  const chunks: Buffer[] = [];
  let bytes = 0;
  // A failure of the pipeline ends the loop with its error.
  for await (const chunk of pipeline(response, createGzip({ level: 1 }), () => {})) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MOST_BYTES) return { error: TOO_LARGE };
  }
  const { statusCode: status = 0, headers } = response;
  return { response: { status, type: headers['content-type'] ?? '', body: Buffer.concat(chunks).toString('base64') } };
}

export async function relay(endpoint: string, event: unknown): Promise<RelayAnswer> {
  const { data: call } = RelayCall.safeParse(event);
  if (!call) return { error: 'the relay does not carry such a request' };
  try {
    if (call.kind === 'probe') return { error: await probe(call.layer, verifiedTls(endpoint, call.trust)) };
    return call.kind === 'request' ? await carry(endpoint, call) : {};
  } catch (error) {
    return { error: codeOf(error as Error) };
  }
}
