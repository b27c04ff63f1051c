import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { API_ENDPOINT, HUB } from '../layout.ts';
import { addressOf } from '../network.ts';

const ADMIN_PORT = 9999;
const ADDRESSES = Array.from({ length: 10 }, (_, index) => addressOf(11 + index));

/** Every address that a control-plane node can have is a server, and gets traffic while it is ready and registered. */
export const HAPROXY_CONFIG = `global
  maxconn 1000
  stats socket ipv4@127.0.0.1:${ADMIN_PORT} level admin
defaults
  mode tcp
  option redispatch 1
  retries 3
  timeout connect 1s
  timeout check 3s
  timeout client 1h
  timeout server 1h
listen api
  bind ${API_ENDPOINT}
  source ${HUB}
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fastinter 300ms downinter 300ms rise 1 fall 2
${ADDRESSES.map((address) => `  server ${address} ${address}:6443`).join('\n')}
`;

const ask = (command: string) => text(connect(ADMIN_PORT, '127.0.0.1').end(`${command}\n`));

/** As on a Network Load Balancer, connections that are open stay open. */
export async function route(address: string, registered: boolean) {
  await ask(`set server api/${address} state ${registered ? 'ready' : 'drain'}`);
}

/** For a lab in which another load balancer has taken the endpoint over. */
export async function stopHealthChecks() {
  await ask(ADDRESSES.map((address) => `disable health api/${address}`).join(';'));
}

export async function passesHealthCheck(address: string) {
  const line = (await ask('show stat')).split('\n').find((each) => each.startsWith(`api,${address},`));
  return /^(UP|DRAIN)/.test(line?.split(',')[17] ?? '');
}
