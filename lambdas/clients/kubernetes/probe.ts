/** The way to an endpoint, a layer at a time. */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectSecurely } from 'node:tls';
import type { Layer, Trust } from '../../../core/api/relay.ts';

const DEADLINE_SECONDS = 8;

export function addressOf(url: string) {
  const { hostname, port, protocol } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'http:' ? 80 : 443)) };
}

/** Connects to `url`, and takes only a certificate for the trusted name. That name is not sent, so it cannot steer a proxy. */
export function verifiedTls(url: string, { ca, name }: Trust) {
  const { host, port } = addressOf(url);
  return {
    host,
    port,
    ca,
    servername: isIP(host) ? undefined : host,
    rejectUnauthorized: true,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name ?? host, certificate),
  } satisfies ConnectionOptions;
}

/** An error's message may quote what was sent, and its code cannot. */
export const codeOf = ({ code, name }: NodeJS.ErrnoException) => code ?? name;

async function errorOf(work: Promise<unknown>, socket?: Socket) {
  const late = once(AbortSignal.timeout(DEADLINE_SECONDS * 1000), 'abort').then(
    () => `no answer within ${DEADLINE_SECONDS} s`,
  );
  const ended = work.then(() => undefined, codeOf);
  return Promise.race([ended, late]).finally(() => socket?.on('error', () => {}).destroy());
}

/** The code of the error that a layer fails with, or nothing if it works in time. */
export function probe(layer: Layer, options: ConnectionOptions & { host: string; port: number }) {
  const { host, port } = options;
  if (layer === 'dns') return errorOf(lookup(host));
  const socket = layer === 'tcp' ? connect({ host, port }) : connectSecurely(options);
  return errorOf(once(socket, layer === 'tcp' ? 'connect' : 'secureConnect'), socket);
}
