import { STATUS_CODES } from 'node:http';
import {
  AdmissionregistrationV1Api,
  ApiException,
  ApiregistrationV1Api,
  AppsV1Api,
  AuthorizationV1Api,
  type Configuration,
  CoreV1Api,
  createConfiguration,
  DiscoveryV1Api,
  HttpMethod,
  KubeConfig,
  PolicyV1Api,
  ServerConfiguration,
  wrapHttpLibrary,
} from '@kubernetes/client-node';
import { messageOf, NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { Run } from '../../../core/run/run.ts';
import { readSecret } from '../aws/secrets.ts';
import { Relay } from './relay.ts';

const DEADLINE_SECONDS = 15;

/** Parses the API server's Status object from an error body, which client-node provides as text. */
export function statusOf(error: ApiException<unknown>): {
  message?: string;
  details?: { causes?: { message?: string }[] };
} {
  try {
    return JSON.parse(String(error.body));
  } catch {
    // client-node drops the body of a 401.
    return { message: String(error.body ?? STATUS_CODES[error.code]) };
  }
}

const clientsFor = (configuration: Configuration) => ({
  core: new CoreV1Api(configuration),
  apps: new AppsV1Api(configuration),
  policy: new PolicyV1Api(configuration),
  admission: new AdmissionregistrationV1Api(configuration),
  aggregation: new ApiregistrationV1Api(configuration),
  discovery: new DiscoveryV1Api(configuration),
  authorization: new AuthorizationV1Api(configuration),
});

/** Throws if replank cannot use the kubeconfig. The error never quotes the credential. */
function requireUsable(config: KubeConfig, relay?: Relay) {
  const [user, cluster] = [config.getCurrentUser(), config.getCurrentCluster()];
  if (user?.exec || user?.authProvider) throw new Error('it names a program to run, and replank runs none');
  // The HTTP client's own error for an invalid header would quote the token.
  if (user?.token && !/^[!-~]+$/.test(user.token)) throw new Error('its token has a space or a line break in it');
  if (!cluster?.server) throw new Error('it has no current context with a server');
  if (!URL.canParse(cluster.server)) throw new Error('its server is not a URL');
  const { href, username, password } = new URL(cluster.server);
  if (username || password) throw new Error('its server has a user or a password in its URL');
  if (!relay) return;
  if (href !== new URL(relay.endpoint).href)
    throw new Error(`its server is ${cluster.server}, and the cluster's relay reaches only ${relay.endpoint}`);
  if (cluster.skipTLSVerify || cluster.proxyUrl)
    throw new Error('it has insecure-skip-tls-verify or proxy-url, and the relay takes neither');
}

/** A Kubernetes API client that puts a deadline on every request and turns failures into NotYet. */
export class Api {
  private readonly clients: ReturnType<typeof clientsFor>;
  private readonly configuration: Configuration;
  readonly server: string;
  /** The kubeconfig's entry for the endpoint. */
  readonly cluster: ReturnType<KubeConfig['getCurrentCluster']>;

  constructor(
    kubeconfig: string,
    moved?: Run['movedServer'],
    readonly relay?: Relay,
  ) {
    const config = new KubeConfig();
    config.loadFromString(kubeconfig);
    // Every API server's certificate has the name "kubernetes".
    config.clusters = config.clusters.map((each) =>
      moved && each.server.includes(`//${moved.from}:`)
        ? { ...each, server: each.server.replace(moved.from, moved.to), tlsServerName: 'kubernetes' }
        : each,
    );
    requireUsable(config, relay);
    this.cluster = config.getCurrentCluster();
    this.server = this.cluster?.server ?? '';
    this.configuration = createConfiguration({
      baseServer: new ServerConfiguration(this.server, {}),
      authMethods: { default: config },
      httpApi: relay && wrapHttpLibrary(relay),
      promiseMiddleware: [
        {
          pre: async (request) => {
            request.setSignal(AbortSignal.timeout(DEADLINE_SECONDS * 1000));
            return request;
          },
          post: async (response) => response,
        },
      ],
    });
    this.clients = clientsFor(this.configuration);
  }

  /** The metrics of whichever API server answers, or undefined if the credential may not read them. */
  readMetrics() {
    const { baseServer, authMethods, httpApi } = this.configuration;
    return this.call('read /metrics', async () => {
      const request = baseServer.makeRequestContext('/metrics', HttpMethod.GET);
      request.setSignal(AbortSignal.timeout(DEADLINE_SECONDS * 1000));
      await authMethods.default?.applySecurityAuthentication(request);
      const response = await httpApi.send(request).toPromise();
      return response.httpStatusCode === 200 ? response.body.text() : undefined;
    });
  }

  /** Makes a request. `what` completes "could not …" in errors. `onStatus` turns expected status codes into values. */
  async call<T, A = never>(
    what: string,
    request: (clients: Api['clients']) => Promise<T>,
    onStatus: Record<number, (error: ApiException<unknown>) => A> = {},
  ): Promise<T | A> {
    try {
      return await request(this.clients);
    } catch (error) {
      if (!(error instanceof ApiException)) {
        const aborted = error instanceof Error && error.name === 'AbortError';
        const why = aborted ? `no answer within ${DEADLINE_SECONDS} s` : messageOf(error);
        throw new NotYet(`could not ${what} at ${this.server}: ${why}`);
      }
      const handle = onStatus[error.code];
      if (handle) return handle(error);
      // An API server that has just started rejects valid credentials for a moment, so every status is retried.
      throw new NotYet(`could not ${what}: ${error.code} ${statusOf(error).message}`);
    }
  }
}

/** Reads one object. Returns undefined if the object does not exist. */
export const readIfExists = <T>(api: Api, what: string, request: (clients: Api['clients']) => Promise<T>) =>
  api.call(`read ${what}`, request, { 404: () => undefined });

/** The fields of a run that are needed to reach the cluster's API. */
type Access = Pick<Run, 'settings' | 'movedServer'> & { request: { cluster: string } };

async function open({ request, settings: { kubeconfigSecret, relay }, movedServer }: Access) {
  const remedy =
    'Store a kubeconfig there with the token of the account that `replank rbac` creates, as `replank connect` does.';
  const kubeconfig = await readSecret(kubeconfigSecret);
  if (!kubeconfig) throw new StepFailed(`The secret "${kubeconfigSecret}" is missing or empty. ${remedy}`);
  try {
    return new Api(kubeconfig, movedServer, relay && new Relay(request.cluster, relay.endpoint));
  } catch (error) {
    // A YAML error quotes the surrounding lines, which may contain the credential.
    const why = error instanceof Error && error.name === 'Error' ? error.message : 'it is not valid YAML';
    throw new StepFailed(`The kubeconfig in the secret "${kubeconfigSecret}" is unusable: ${why}. ${remedy}`);
  }
}

/** Throws NotYet while an idle relay starts. That precedes any change, as a run or resume begins with a plan. */
export async function connect(access: Access) {
  const api = await open(access);
  await api.relay?.wake();
  return api;
}

type Cursor = { _continue?: string };

/** Reads every page of a Kubernetes list, and keeps only the summary of each item. */
export async function listAllPages<Item, T>(
  page: (options: Cursor & { limit: number }) => Promise<{ items: Item[]; metadata?: Cursor }>,
  summarize: (item: Item) => T,
) {
  const summaries: T[] = [];
  let _continue: string | undefined;
  do {
    const { items, metadata } = await page({ limit: 250, _continue });
    summaries.push(...items.map(summarize));
    _continue = metadata?._continue || undefined;
  } while (_continue);
  return summaries;
}
