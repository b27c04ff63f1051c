/** Checks DNS, TCP and TLS to the API endpoint by the stages' own route: through the relay, if there is one. */
import { isIP } from 'node:net';
import type { NetworkLayer } from '../../core/api/relay.ts';
import { messageOf } from '../../core/run/errors.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { addressOf, probe } from '../clients/kubernetes/probe.ts';
import { failed, ok, type Verdict } from './verdict.ts';

const proxyOrServerOf = ({ server, cluster }: Api) => addressOf(cluster?.proxyUrl ?? server);

/** Probes one layer. `judge` turns the error code, or undefined on success, into a verdict. */
function check(api: Api, layer: NetworkLayer, judge: (error?: string) => Verdict) {
  const { relay, cluster } = api;
  const ca = cluster?.caData && String(Buffer.from(cluster.caData, 'base64'));
  if (relay) {
    return relay.probe(layer, { ca, name: cluster?.tlsServerName }).then(judge, (error) => {
      const remedy = 'Deploy again, and look at the state of that function in Lambda.';
      return failed(`${relay.name} cannot be invoked: ${messageOf(error)}`, remedy);
    });
  }
  const { host, port } = proxyOrServerOf(api);
  const name = cluster?.tlsServerName ?? host;
  const servername = isIP(name) ? undefined : name;
  return probe(layer, { host, port, ca, servername, rejectUnauthorized: !cluster?.skipTLSVerify }).then(judge);
}

export async function checkDns(api: Api) {
  const { host } = proxyOrServerOf(api);
  if (isIP(host)) return ok(`${host} is an IP address.`);
  const remedy = api.relay
    ? "Correct the relay's endpoint and the kubeconfig, or associate the name's private zone with the relay's VPC."
    : 'Correct the server in the kubeconfig, publish the name, or give the cluster a "relay": only a relay can resolve a name in a private zone.';
  return check(api, 'dns', (error) =>
    error ? failed(`${host} does not resolve (${error}).`, remedy) : ok(`${host} resolves.`),
  );
}

export function checkTcp(api: Api) {
  const { host, port } = proxyOrServerOf(api);
  const from = api.relay ? ` from ${api.relay.name}` : '';
  return check(api, 'tcp', (error) => {
    if (!error) return ok(`${host} accepts connections on port ${port}${from}.`);
    if (error === 'ECONNREFUSED') {
      return failed(
        `${host} refuses connections on port ${port}${from}.`,
        'Check the port in the kubeconfig, and that the load balancer has a listener and a healthy target.',
      );
    }
    return failed(
      `${host} cannot be reached on port ${port}${from} (${error}).`,
      api.relay
        ? "Open the endpoint's security group and network ACL to the relay's, and check the routes of the relay's subnets."
        : 'Open the endpoint\'s security group and network ACL to replank\'s functions, which are in no VPC, or give the cluster a "relay".',
    );
  });
}

const TLS_REMEDIES: Record<string, string> = {
  ERR_TLS_CERT_ALTNAME_INVALID:
    "Use a name that the API server's certificate has, set tls-server-name in the kubeconfig, or add this name to certSANs.",
  CERT_HAS_EXPIRED: 'Renew the certificates with `kubeadm certs renew all`, and restart the control plane.',
};

export async function checkTls(api: Api) {
  const { server, cluster } = api;
  if (cluster?.proxyUrl || server.startsWith('http:'))
    return ok('Not tested: the kubeconfig uses a proxy or plain HTTP. The credential check tests the connection.');
  const name = cluster?.tlsServerName ?? addressOf(server).host;
  return check(api, 'tls', (error) => {
    if (!error)
      return ok(
        cluster?.skipTLSVerify
          ? 'The kubeconfig says not to verify the certificate.'
          : `The certificate is valid for ${name}.`,
      );
    const otherwise = /CERT|SIGNATURE/.test(error)
      ? "Put the cluster's CA certificate in the kubeconfig, as certificate-authority-data."
      : 'Check that an API server is behind this port, and that the load balancer passes TCP through.';
    return failed(`The handshake with ${name} failed (${error}).`, TLS_REMEDIES[error] ?? otherwise);
  });
}
