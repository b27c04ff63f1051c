/** A kubeconfig with no file paths and no exec plugin, which is the only kind that replank's functions take. */

import { STATUS_CODES } from 'node:http';
import type { RequestOptions } from 'node:https';
import { ApiException } from '@kubernetes/client-node';
import { base64 } from '../../core/base64.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';
import { Api } from '../../lambdas/clients/kubernetes/api.ts';
import type { Kubeconfig } from './finding.ts';

/** Describes an error without the parts that may quote a credential: a URL, a header, or an exec plugin's output. */
export function causeOf(error: unknown) {
  if (error instanceof ApiException) return `${error.code} ${STATUS_CODES[error.code] ?? ''}`.trim();
  if (error instanceof SyntaxError) return 'the server or the exec plugin did not answer in JSON';
  if (error instanceof TypeError) return "the kubeconfig's credential or the server's answer is malformed";
  return messageOf(error)
    .replace(/^request to \S+ failed, reason: (?=.)/, '')
    .replace(/\/\/\S*@/g, '//')
    .trim()
    .slice(0, 300);
}

const inBase64 = (pem: unknown) => (pem ? base64(String(pem)) : undefined);

/** The current context's `cluster` and `user`. Its files are read, and its exec plugin is run unless its last token is still valid. */
export async function credentialEntriesOf({ config, server, context }: Kubeconfig) {
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options).catch((error: unknown) => {
    throw new Refused(
      `The credential of the context "${context}" cannot be used: ${causeOf(error)}. Check that kubectl works with it.`,
    );
  });
  const { tlsServerName, skipTLSVerify, proxyUrl } = config.getCurrentCluster() ?? {};
  return {
    cluster: {
      server,
      'certificate-authority-data': inBase64(options.ca),
      'tls-server-name': tlsServerName,
      'insecure-skip-tls-verify': skipTLSVerify || undefined,
      'proxy-url': proxyUrl,
    },
    user: {
      token: options.headers.Authorization?.replace(/^Bearer /, ''),
      'client-certificate-data': inBase64(options.cert),
      'client-key-data': inBase64(options.key),
      as: config.getCurrentUser()?.impersonateUser,
    },
  };
}

export const kubeconfigText = ({ cluster, user }: { cluster: object; user: object }) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'replank',
    contexts: [{ name: 'replank', context: { cluster: 'cluster', user: 'replank' } }],
    clusters: [{ name: 'cluster', cluster }],
    users: [{ name: 'replank', user }],
  });

export const selfContained = async (found: Kubeconfig) => kubeconfigText(await credentialEntriesOf(found));

/** A client with the user's own credential. */
export async function apiOf(found: Kubeconfig) {
  const text = await selfContained(found);
  try {
    return new Api(text);
  } catch (error) {
    throw new Refused(`The context "${found.context}" cannot be used: ${messageOf(error)}.`);
  }
}
