/** The address at which a deployment reaches a cluster's API, which need not be the one that the user's kubeconfig has. */

import { lookup } from 'node:dns/promises';
import { BlockList } from 'node:net';
import { hostOf, readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { addressOf } from '../../lambdas/clients/kubernetes/probe.ts';

function listOf(...ranges: string[]) {
  const list = new BlockList();
  for (const [network = '', prefix] of ranges.map((range) => range.split('/')))
    list.addSubnet(network, Number(prefix), network.includes(':') ? 'ipv6' : 'ipv4');
  return list;
}
const LOOPBACK = listOf('127.0.0.0/8', '::1/128');
const PRIVATE = listOf('10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7');

const addressesOf = (url: string) => lookup(addressOf(url).host, { all: true }).catch(() => []);
const isIn =
  (list: BlockList) =>
  ({ address, family }: { address: string; family: number }) =>
    list.check(address, family === 6 ? 'ipv6' : 'ipv4');

/** A kubeconfig that names this machine goes through a tunnel, which a deployment does not have. */
export const isTunnel = async (server: string) => (await addressesOf(server)).some(isIn(LOOPBACK));

export async function endpointOf(server: string, kubeadmConfig: string | undefined) {
  const { origin, pathname } = new URL(server);
  const endpoint = kubeadmConfig && (await isTunnel(server)) && readConfiguration(kubeadmConfig).controlPlaneEndpoint;
  return endpoint
    ? `https://${endpoint}${hostOf(endpoint) === endpoint ? ':6443' : ''}`
    : origin + pathname.replace(/\/$/, '');
}

/** A name that does not resolve here is taken to be in a private zone. */
export const needsRelay = async (endpoint: string) => (await addressesOf(endpoint)).every(isIn(PRIVATE));
