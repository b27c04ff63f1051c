import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { parse } from 'yaml';
import { ADMIN_KUBECONFIG, API_ENDPOINT } from '../../lab/layout.ts';

export const LIMIT_MS = 5000;

export function adminCredentials() {
  const { clusters, users } = parse(readFileSync(ADMIN_KUBECONFIG, 'utf8'));
  return {
    ca: atob(clusters[0].cluster['certificate-authority-data']),
    cert: atob(users[0].user['client-certificate-data']),
    key: atob(users[0].user['client-key-data']),
  };
}

/** The administrator's requests, over HTTP/1.1 on connections of their own, with no retries. Only for use on the hub. */
export function connect(endpoint = API_ENDPOINT, keepAlive = true) {
  const agent = new Agent({ keepAlive, ...adminCredentials() });
  return (path: string, body?: object) =>
    new Promise<string>((resolve, reject) => {
      const options = { agent, method: body ? 'POST' : 'GET', signal: AbortSignal.timeout(LIMIT_MS) };
      request(`https://${endpoint}${path}`, options, (response) => {
        const { statusCode = 0 } = response;
        text(response).then((said) => (statusCode < 300 ? resolve(said) : reject(new Error(said))), reject);
      })
        .on('error', reject)
        .setHeader('content-type', 'application/json')
        .end(body && JSON.stringify(body));
    });
}
