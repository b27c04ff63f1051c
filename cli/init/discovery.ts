import { once } from 'node:events';
import { STATUS_CODES } from 'node:http';
import { ApiException, CoreV1Api, createConfiguration, ServerConfiguration } from '@kubernetes/client-node';
import { Entry } from '../../cdk/clusters-file.ts';
import { messageOf } from '../../core/run/errors.ts';
import { listAllPages } from '../../lambdas/clients/kubernetes/api.ts';
import { findKubeconfig } from './kubeconfig.ts';

const DEADLINE_SECONDS = 10;

/** What `init` read from a cluster. Every field but `source` and `warnings` is validated, and safe to write as YAML. */
export interface Discovery {
  source?: string;
  uid?: string;
  regions: string[];
  addresses: string[];
  /** What could not be read, and why. */
  warnings: string[];
}

/** A provider ID looks like aws:///eu-west-1a/i-0abc, or in a Local Zone like aws:///us-west-2-lax-1a/i-0abc. */
const regionIn = (providerID = '') => /^aws:\/\/[^/]*\/([a-z]{2,4}(?:-[a-z]+)+-\d)/.exec(providerID)?.[1];

const isAddress = (text: string) => Entry.shape.local.unwrap().shape.addresses.safeParse([text]).success;

/** Describes an error without the parts that may quote a credential: a URL, a header, or an exec plugin's output. */
function causeOf(error: unknown) {
  if (error instanceof ApiException) return `${error.code} ${STATUS_CODES[error.code] ?? ''}`.trim();
  if (error instanceof SyntaxError) return 'the server or the exec plugin did not answer in JSON';
  if (error instanceof TypeError) return "the kubeconfig's credential or the server's answer is malformed";
  return messageOf(error)
    .replace(/^request to \S+ failed, reason: (?=.)/, '')
    .replace(/\/\/\S*@/g, '//')
    .trim()
    .slice(0, 300);
}

/** Reads the UID, regions and node addresses of a kubeconfig's cluster. Throws only if the kubeconfig is unusable. */
export async function discover(options: Parameters<typeof findKubeconfig>[0]): Promise<Discovery> {
  const found = findKubeconfig(options);
  if (!found) {
    const warnings = ['KUBECONFIG is not set and there is no ~/.kube/config, so no cluster was asked'];
    return { regions: [], addresses: [], warnings };
  }
  const deadline = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
  const core = new CoreV1Api(
    createConfiguration({
      baseServer: new ServerConfiguration(found.server, {}),
      authMethods: { default: found.config },
      promiseMiddleware: [
        {
          pre: async (request) => {
            request.setSignal(deadline);
            return request;
          },
          post: async (response) => response,
        },
      ],
    }),
  );
  // The abort signal cancels an HTTP request, but not the wait for an exec plugin.
  const expired = once(deadline, 'abort').then(() => undefined);
  const warnings: string[] = [];
  async function ask<T>(what: string, request: () => Promise<T>) {
    let cause = `no answer within ${DEADLINE_SECONDS} s`;
    try {
      const answer = deadline.aborted ? undefined : await Promise.race([request(), expired]);
      if (answer !== undefined) return answer;
    } catch (error) {
      if (!deadline.aborted) cause = causeOf(error);
    }
    warnings.push(`Could not ${what} at ${found?.origin}: ${cause}`);
    return undefined;
  }

  const uid = await ask('read the namespace kube-system', async () => {
    const { metadata } = await core.readNamespace({ name: 'kube-system' });
    const { data } = Entry.shape.uid.safeParse(metadata?.uid);
    if (!data) throw new Error('the answer holds no valid UID');
    return data;
  });
  const nodes = await ask('list the Nodes', () =>
    listAllPages(
      (page) => core.listNode(page),
      ({ spec, status }) => ({
        region: regionIn(spec?.providerID),
        address: status?.addresses?.find(({ type, address }) => type === 'InternalIP' && isAddress(address))?.address,
      }),
    ),
  );
  const distinct = (key: 'region' | 'address') => [...new Set(nodes?.flatMap((node) => node[key] ?? []))];
  const source = `the context ${found.context}, at ${found.origin}`;
  return { source, uid, regions: distinct('region'), addresses: distinct('address'), warnings };
}
