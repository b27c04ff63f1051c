import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { execa } from 'execa';
import type { RelaySettings } from '../../core/api/relay.ts';
import { listenOnFreePort } from '../endpoint.ts';

/** Nothing listens at this endpoint. A function's thread redirects the connection to the real port, or refuses it. */
export const RELAY: RelaySettings = {
  endpoint: 'https://localhost:6443',
  subnets: ['subnet-00000000000000001'],
  securityGroups: ['sg-00000000000000001'],
};

/** Generates a private key and a self-signed certificate. */
export async function selfSigned(name: string) {
  const { stdout } = await execa`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -
    -subj /CN=${name} -addext subjectAltName=DNS:${name}`;
  const at = stdout.indexOf('-----BEGIN CERTIFICATE');
  return { key: stdout.slice(0, at), cert: stdout.slice(at) };
}

/** Puts TLS in front of the simulated API, at an address that only the relay reaches. */
export async function privateEndpoint(plainUrl: string) {
  const { key, cert } = await selfSigned('localhost');
  const server = createServer({ key, cert }, (socket) =>
    pipeline(socket, connect(Number(new URL(plainUrl).port), '127.0.0.1'), socket, () => {}),
  );
  return {
    address: new URL(RELAY.endpoint).host,
    port: await listenOnFreePort(server.unref(), '127.0.0.1'),
    /** The endpoint as the `cluster` entry of a kubeconfig. */
    cluster: { server: RELAY.endpoint, 'certificate-authority-data': btoa(cert) },
    close: () => server.close(),
  };
}
