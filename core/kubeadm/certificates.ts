import { X509Certificate } from 'node:crypto';
import { BlockList, isIP, SocketAddress } from 'node:net';
import * as z from 'zod';
import { Component } from './components.ts';
import { type ClusterConfiguration, hostOf, type KubeadmNodeIdentity } from './kubeadm-config.ts';

const Certificate = z.object({ file: z.string(), expiresAt: z.iso.datetime() });
const Credential = Certificate.extend({ authority: Certificate.extend({ hasKey: z.boolean() }) });
export type Credential = z.infer<typeof Credential>;

export const Certificates = z.object({
  credentials: z.record(
    Component,
    z.record(z.string(), Credential.nullable()).transform((all) => Object.values(all).filter((each) => each !== null)),
  ),
  /** The kubelet's own certificates, which replank does not renew. */
  kubelet: z
    .record(z.string(), Certificate.nullable())
    .default({})
    .transform((all) => Object.values(all).filter((each) => each !== null)),
  /** The certificate in PEM. Empty if the file is not at kubeadm's path. */
  apiServerCertificate: z.string(),
});

export const daysLeft = ({ expiresAt }: { expiresAt: string }) => (Date.parse(expiresAt) - Date.now()) / 86_400_000;

const lifeDaysOf = ({ certificateValidityPeriod }: ClusterConfiguration) =>
  Number(/^(\d+)h/.exec(certificateValidityPeriod ?? '')?.[1] ?? 8760) / 24;

/** Whether a renewal at `time` would have given one of these certificates a later expiry than it has. */
export const isOlderThan = (time: number, credentials: Credential[], configuration: ClusterConfiguration) =>
  credentials.some(
    ({ authority, expiresAt }) =>
      authority.hasKey && Date.parse(expiresAt) < time + lifeDaysOf(configuration) * 86_400_000,
  );

/**
 * Whether an unchanged component should be restarted just to renew its certificates: in the last tenth of their
 * lifetime, or after the first tenth if the node's API server stops anyway. So no certificate expires long before the
 * others.
 */
export const isRenewalDue = (credentials: Credential[], configuration: ClusterConfiguration, nodeStops: boolean) =>
  credentials.some(
    (each) => each.authority.hasKey && daysLeft(each) < lifeDaysOf(configuration) * (nodeStops ? 0.9 : 0.1),
  );

const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
const canonical = (name: string) =>
  isIP(name) ? new SocketAddress({ address: name, family: familyOf(name) }).address : name.toLowerCase();

/** Returns a test for the names that kubeadm puts in the API server's certificate by default. */
function defaultNameTest({ controlPlaneEndpoint = '', networking }: ClusterConfiguration, node: KubeadmNodeIdentity) {
  const services = new BlockList();
  for (const subnet of (networking?.serviceSubnet ?? '10.96.0.0/12').split(',')) {
    const [address = '', prefix] = subnet.split('/');
    services.addSubnet(address, Number(prefix), familyOf(address));
  }
  const nodeNames = [node.name, node.advertiseAddress, hostOf(controlPlaneEndpoint)].map(canonical);
  return (name: string) =>
    nodeNames.includes(name) ||
    /^kubernetes($|\.default)/.test(name) ||
    (isIP(name) > 0 && services.check(name, familyOf(name)));
}

/** The names that the API server's certificate would gain and lose if it were reissued with the `wanted` SANs. */
export function sanChangesOf(pem: string, wanted: string[], live: ClusterConfiguration, node: KubeadmNodeIdentity) {
  const isDefaultName = defaultNameTest(live, node);
  const extra = (new X509Certificate(pem).subjectAltName ?? '')
    .split(', ')
    .map((each) => canonical(each.replace(/^[^:]+:/, '')))
    .filter((name) => !isDefaultName(name));
  const names = wanted.map(canonical);
  const gained = names.filter((name) => !extra.includes(name) && !isDefaultName(name));
  const lost = extra.filter((name) => !names.includes(name));
  return gained.length + lost.length > 0 ? { gained, lost } : undefined;
}
