/** What changes when etcd moves from plain HTTP to TLS. */

import { isIP } from 'node:net';
import type { Component } from './components.ts';
import type { ClusterConfiguration } from './kubeadm-config.ts';
import type { Manifest } from './manifest.ts';
import { extraArgsOf, withSection } from './reconfiguring.ts';

const URLS: Partial<Record<Component, string[]>> = {
  etcd: [
    'listen-client-urls',
    'advertise-client-urls',
    'listen-peer-urls',
    'initial-advertise-peer-urls',
    'initial-cluster',
  ],
  'kube-apiserver': ['etcd-servers'],
};

const CERTIFICATES: typeof URLS = {
  etcd: ['', 'peer-'].flatMap((side) =>
    ['cert-file', 'key-file', 'trusted-ca-file', 'client-cert-auth'].map((flag) => side + flag),
  ),
  'kube-apiserver': ['etcd-cafile', 'etcd-certfile', 'etcd-keyfile'],
};

export const tlsFlagsOf = (component: Component) => [...(URLS[component] ?? []), ...(CERTIFICATES[component] ?? [])];

/** Whether etcd's client or peer URL is plain HTTP. An absent flag counts as HTTP, which is etcd's default. */
export const usesPlainHttp = ({ flags }: Manifest) =>
  ['advertise-client-urls', 'initial-advertise-peer-urls'].some((flag) => !flags.get(flag)?.startsWith('https://'));

/** A member's current peer URL flags, with an `initial-cluster` that names only this member. */
export function peerFlagsOf({ flags }: Manifest, name: string) {
  const urlsIn = (flag: string) => flags.get(flag) ?? 'http://localhost:2380';
  const advertises = urlsIn('initial-advertise-peer-urls');
  return {
    'listen-peer-urls': urlsIn('listen-peer-urls'),
    'initial-advertise-peer-urls': advertises,
    'initial-cluster': `${name}=${advertises}`,
  };
}

/** Changes any plain-HTTP etcd URLs to HTTPS, and removes the flags that disable kubeadm's certificates. */
export function withTls(configuration: ClusterConfiguration) {
  let changed = configuration;
  for (const component of configuration.etcd.external ? [] : (['etcd', 'kube-apiserver'] as const)) {
    const given = extraArgsOf(configuration, component);
    const changes = given.flatMap(([flag, value]): [string, string | null][] => {
      if (URLS[component]?.includes(flag) && value.includes('http://'))
        return [[flag, value.replaceAll('http://', 'https://')]];
      return CERTIFICATES[component]?.includes(flag) && ['', 'false'].includes(value) ? [[flag, null]] : [];
    });
    const asksForPlain = changes.some(([, value]) => value !== null);
    if (asksForPlain || (changes.length > 0 && changed !== configuration))
      changed = withSection(changed, component, { extraArgs: Object.fromEntries(changes) });
  }
  return changed;
}

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const DNS_NAME = new RegExp(`^(\\*\\.)?${LABEL}(\\.${LABEL})*$`);
const isUsable = (name: string) => isIP(name) > 0 || (name.length <= 253 && DNS_NAME.test(name));

const SAN_LISTS = ['serverCertSANs', 'peerCertSANs'] as const;

export const unusableSans = ({ etcd }: ClusterConfiguration) =>
  SAN_LISTS.flatMap((list) => (etcd.local?.[list] ?? []).flatMap((name) => (isUsable(name) ? [] : { list, name })));

/** Removes invalid SANs, since kubeadm rejects the whole configuration if it has one. */
export function withUsableSans(configuration: ClusterConfiguration): ClusterConfiguration {
  const { local } = configuration.etcd;
  const lists = unusableSans(configuration).map(({ list }) => [list, local?.[list]?.filter(isUsable)]);
  return lists.length > 0
    ? { ...configuration, etcd: { local: { ...local, ...Object.fromEntries(lists) } } }
    : configuration;
}
