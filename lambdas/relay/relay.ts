/**
 * Forwards requests to a private API endpoint from inside its VPC. Every call contains the cluster's credential, so
 * nothing here logs or throws, and an error is reported only by its code.
 */

import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { pipeline } from 'node:stream';
import { createGzip } from 'node:zlib';
import { RESPONSE_TOO_LARGE, type RelayAnswer, RelayCall } from '../../core/api/relay.ts';
import { certificateExpiryAt, codeOf, probe, verifiedTls } from '../clients/kubernetes/probe.ts';

/** In base64, a body of this size is a little under Lambda's response limit of 6 MB. */
const MAX_BYTES = 4_400_000;
/** The caller has given up by this time. */
const DEADLINE_MS = 15_000;

/** A redirect is returned like any other response, and is not followed. */
async function forward(endpoint: string, { kind: _, trust, body, ...sent }: RelayCall & { kind: 'request' }) {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  // Each request opens a new connection: one kept while the function was frozen may lead to a server that is gone.
  const outgoing = request({ ...sent, ...verifiedTls(endpoint, trust), agent: false, signal });
  // Node.js would send the body of a DELETE without a length, and the server would then miss its preconditions.
  if (body) outgoing.setHeader('Content-Length', Buffer.byteLength(body));
  const [response] = (await once(outgoing.on('error', () => {}).end(body), 'response')) as [IncomingMessage];
  const chunks: Buffer[] = [];
  let bytes = 0;
  // If the pipeline fails, the loop throws that error.
  for await (const chunk of pipeline(response, createGzip({ level: 1 }), () => {})) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_BYTES) return { error: RESPONSE_TOO_LARGE };
  }
  const { statusCode: status = 0, headers } = response;
  return { response: { status, type: headers['content-type'] ?? '', body: Buffer.concat(chunks).toString('base64') } };
}

export async function relay(endpoint: string, event: unknown): Promise<RelayAnswer> {
  const { data: call } = RelayCall.safeParse(event);
  if (!call) return { error: 'the relay does not carry such a request' };
  try {
    if (call.kind === 'probe') return { error: await probe(call.layer, verifiedTls(endpoint, call.trust)) };
    if (call.kind === 'certificate') return { expiresAt: await certificateExpiryAt(verifiedTls(endpoint, call.trust)) };
    return call.kind === 'request' ? await forward(endpoint, call) : {};
  } catch (error) {
    return { error: codeOf(error as Error) };
  }
}
