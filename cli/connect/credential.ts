/** replank's ServiceAccount, and its token in Secrets Manager. The old token stays valid until the new one is stored. */

import { setTimeout as sleep } from 'node:timers/promises';
import {
  CreateSecretCommand,
  GetSecretValueCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import { ApiException, CoreV1Api, KubernetesObjectApi, PatchStrategy } from '@kubernetes/client-node';
import { attempt } from 'es-toolkit';
import { parseAllDocuments } from 'yaml';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { ERRORS, ignoring } from '../../core/run/errors.ts';
import { Api, statusOf } from '../../lambdas/clients/kubernetes/api.ts';
import { readClusterUid } from '../../lambdas/clients/kubernetes/control-plane.ts';
import { rbacManifest } from '../commands/rbac.ts';
import type { ClientConfig } from '../credentials.ts';
import type { Kubeconfig } from '../kubeconfig/finding.ts';
import { causeOf, credentialEntriesOf, kubeconfigText } from '../kubeconfig/self-contained.ts';

const namespace = 'kube-system';
const TOKEN_TYPE = 'kubernetes.io/service-account-token';
const ACCOUNT_ANNOTATION = 'kubernetes.io/service-account.name';
const TOKEN_SECONDS = 30;

interface Wanted {
  endpoint: string;
  stored: Awaited<ReturnType<typeof storedCredential>>;
  settings: ClusterSettings;
  tags?: Record<string, string>;
}

const failedTo =
  (what: string) =>
  (error: unknown): never => {
    const cause = error instanceof ApiException ? statusOf(error).message : causeOf(error);
    throw new Error(
      `Could not ${what}: ${cause}. That takes a cluster administrator's kubeconfig. It is safe to connect again.`,
    );
  };

/** What the secret has now, if it exists. A secret that holds no usable kubeconfig has no `server`. */
export async function storedCredential(config: ClientConfig, SecretId: string) {
  const secret = await new SecretsManagerClient(config)
    .send(new GetSecretValueCommand({ SecretId }))
    .catch(ignoring('ResourceNotFoundException'));
  const [, api] = attempt(() => new Api(secret?.SecretString ?? ''));
  return secret && { server: api?.server, tlsServerName: api?.cluster?.tlsServerName };
}

async function applyRbac({ config }: Kubeconfig, settings: ClusterSettings) {
  const objects = KubernetesObjectApi.makeApiClient(config);
  for (const object of parseAllDocuments(rbacManifest(settings)).map((document) => document.toJS()))
    if (object.kind !== 'Secret')
      await objects
        .patch(object, undefined, undefined, 'replank', true, PatchStrategy.ServerSideApply)
        .catch(failedTo(`apply the ${object.kind} replank`));
}

/** The controller manager fills the token in. Returns it once the API server accepts it. */
async function awaitToken(core: CoreV1Api, name: string, cluster: object) {
  for (const until = Date.now() + TOKEN_SECONDS * 1000; Date.now() < until; await sleep(500)) {
    const { data = {} } = await core.readNamespacedSecret({ namespace, name }).catch(failedTo('read the new token'));
    const user = { token: atob(data.token ?? '') };
    if (user.token && (await readClusterUid(new Api(kubeconfigText({ cluster, user }))).catch(ignoring(ERRORS.notYet))))
      return { user, authority: data['ca.crt'] };
  }
  throw new Error(
    `The Secret ${namespace}/${name} got no working token within ${TOKEN_SECONDS} s. Check that kube-controller-manager runs.`,
  );
}

async function store(
  config: ClientConfig,
  SecretString: string,
  { settings: { kubeconfigSecret: Name }, stored, tags = {} }: Wanted,
) {
  const secrets = new SecretsManagerClient(config);
  const Tags = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  const Description = "The kubeconfig of replank's ServiceAccount. `replank connect` rotates it.";
  if (stored) await secrets.send(new PutSecretValueCommand({ SecretId: Name, SecretString }));
  else await secrets.send(new CreateSecretCommand({ Name, Description, SecretString, Tags }));
}

export async function installCredential(found: Kubeconfig, config: ClientConfig, wanted: Wanted) {
  await applyRbac(found, wanted.settings);
  const core = found.config.makeApiClient(CoreV1Api);
  const { items } = await core
    .listNamespacedSecret({ namespace, fieldSelector: `type=${TOKEN_TYPE}` })
    .catch(failedTo('list the tokens'));
  const earlier = items.flatMap(
    ({ metadata }) => (metadata?.annotations?.[ACCOUNT_ANNOTATION] === 'replank' && metadata.name) || [],
  );
  const body = {
    type: TOKEN_TYPE,
    metadata: { generateName: 'replank-token-', annotations: { [ACCOUNT_ANNOTATION]: 'replank' } },
  };
  const { metadata: { name = '' } = {} } = await core
    .createNamespacedSecret({ namespace, body })
    .catch(failedTo('make a token'));

  const { cluster } = await credentialEntriesOf(found);
  const { user, authority } = await awaitToken(core, name, cluster);
  // The user's own way to the API may go through a proxy or a tunnel, or skip verification. The stored way does none of that.
  const { endpoint, stored } = wanted;
  const forDeployment = {
    server: wanted.endpoint,
    'certificate-authority-data': cluster['insecure-skip-tls-verify']
      ? authority
      : cluster['certificate-authority-data'],
    'tls-server-name':
      endpoint === stored?.server
        ? stored.tlsServerName
        : endpoint === found.origin
          ? cluster['tls-server-name']
          : undefined,
  };
  await store(config, kubeconfigText({ cluster: forDeployment, user }), wanted);
  for (const old of earlier)
    await core.deleteNamespacedSecret({ namespace, name: old }).catch(failedTo(`revoke the token in ${old}`));
}
