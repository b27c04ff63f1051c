import { once } from 'node:events';
import { STATUS_CODES } from 'node:http';
import { ApiException, CoreV1Api, createConfiguration, ServerConfiguration } from '@kubernetes/client-node';
import { Entry } from '../../cdk/clusters-file.ts';
import { messageOf } from '../../core/run/errors.ts';
import { allOf } from '../../lambdas/clients/kubernetes/api.ts';
import { findKubeconfig } from './kubeconfig.ts';

const DEADLINE_SECONDS = 10;

/** What a cluster says of itself. All but `source` and `gaps` has been checked, and is safe to write as a value. */
export interface Discovery {
  source?: string;
  uid?: string;
  regions: string[];
  addresses: string[];
  /** What could not be learnt, and why. */
  gaps: string[];
}

/** aws:///eu-west-1a/i-0abc, or in a Local Zone aws:///us-west-2-lax-1a/i-0abc. */
const regionIn = (providerID = '') => /^aws:\/\/[^/]*\/([a-z]{2,4}(?:-[a-z]+)+-\d)/.exec(providerID)?.[1];

const isAddress = (text: string) => Entry.shape.local.unwrap().shape.addresses.safeParse([text]).success;

/** Not in the error's own words where those may quote a credential: a URL, a header, or what a plugin printed. */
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

/** Asks the cluster of a kubeconfig about itself. Only a kubeconfig that cannot be used is an error. */
export async function discover(options: Parameters<typeof findKubeconfig>[0]): Promise<Discovery> {
  const found = findKubeconfig(options);
  if (!found) {
    const gaps = ['KUBECONFIG is not set and there is no ~/.kube/config, so no cluster was asked'];
    return { regions: [], addresses: [], gaps };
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
  // The signal ends a request, but not the wait for an exec plugin.
  const expired = once(deadline, 'abort').then(() => undefined);
  const gaps: string[] = [];
  async function ask<T>(what: string, request: () => Promise<T>) {
    let cause = `no answer within ${DEADLINE_SECONDS} s`;
    try {
      const answer = deadline.aborted ? undefined : await Promise.race([request(), expired]);
      if (answer !== undefined) return answer;
    } catch (error) {
      if (!deadline.aborted) cause = causeOf(error);
    }
    gaps.push(`Could not ${what} at ${found?.origin}: ${cause}`);
    return undefined;
  }

  const uid = await ask('read the namespace kube-system', async () => {
    const { metadata } = await core.readNamespace({ name: 'kube-system' });
    const { data } = Entry.shape.uid.safeParse(metadata?.uid);
    if (!data) throw new Error('the answer holds no valid UID');
    return data;
  });
  const nodes = await ask('list the Nodes', () =>
    allOf(
      (page) => core.listNode(page),
      ({ spec, status }) => ({
        region: regionIn(spec?.providerID),
        address: status?.addresses?.find(({ type, address }) => type === 'InternalIP' && isAddress(address))?.address,
      }),
    ),
  );
  const distinct = (key: 'region' | 'address') => [...new Set(nodes?.flatMap((node) => node[key] ?? []))];
  const source = `the context ${found.context}, at ${found.origin}`;
  return { source, uid, regions: distinct('region'), addresses: distinct('address'), gaps };
}
