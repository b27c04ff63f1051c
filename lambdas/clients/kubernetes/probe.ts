/** Tests the connection to an endpoint one layer at a time: DNS, TCP and TLS. */
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectSecurely } from 'node:tls';
import type { NetworkLayer, TlsTrust } from '../../../core/api/relay.ts';

const DEADLINE_SECONDS = 8;

export function addressOf(url: string) {
  const { hostname, port, protocol } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'http:' ? 80 : 443)) };
}

/** TLS options that accept only a certificate for `name`. That name is not sent, so it cannot steer an SNI proxy. */
export function verifiedTls(url: string, { ca, name }: TlsTrust) {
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

/** Only an error's code is reported, since its message may quote what was sent. */
export const codeOf = ({ code, name }: NodeJS.ErrnoException) => code ?? name;

async function errorOf(work: Promise<unknown>, socket?: Socket) {
  const timeout = once(AbortSignal.timeout(DEADLINE_SECONDS * 1000), 'abort').then(
    () => `no answer within ${DEADLINE_SECONDS} s`,
  );
  const ended = work.then(() => undefined, codeOf);
  return Promise.race([ended, timeout]).finally(() => socket?.on('error', () => {}).destroy());
}

/** Returns the code of the error that the layer fails with, or undefined if the layer works within the deadline. */
export function probe(layer: NetworkLayer, options: ConnectionOptions & { host: string; port: number }) {
  const { host, port } = options;
  if (layer === 'dns') return errorOf(lookup(host));
  const socket = layer === 'tcp' ? connect({ host, port }) : connectSecurely(options);
  return errorOf(once(socket, layer === 'tcp' ? 'connect' : 'secureConnect'), socket);
}

export async function certificateExpiryAt(options: ConnectionOptions) {
  const socket = connectSecurely(options);
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(DEADLINE_SECONDS * 1000) });
    return new Date(socket.getPeerCertificate().valid_to).toISOString();
  } finally {
    socket.on('error', () => {}).destroy();
  }
}
