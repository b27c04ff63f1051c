import { once } from 'node:events';
import { CoreV1Api, createConfiguration, ServerConfiguration } from '@kubernetes/client-node';
import { compact, uniq } from 'es-toolkit';
import { Entry } from '../../cdk/clusters-file.ts';
import { listAllPages } from '../../lambdas/clients/kubernetes/api.ts';
import { type Node, summarizeNode } from '../../lambdas/clients/kubernetes/nodes.ts';
import { findKubeconfig } from '../kubeconfig/finding.ts';
import { causeOf } from '../kubeconfig/self-contained.ts';
import { endpointOf } from './endpoint.ts';

const DEADLINE_SECONDS = 10;

/** What `init` read from a cluster. */
export interface Discovery {
  source?: string;
  uid?: string;
  regions: string[];
  nodes: Node[];
  /** The URL at which a deployment would reach the API. */
  endpoint: string;
  /** What could not be read, and why. */
  warnings: string[];
}

/** A provider ID looks like aws:///eu-west-1a/i-0abc, or in a Local Zone like aws:///us-west-2-lax-1a/i-0abc. */
const regionIn = (providerID = '') => /^aws:\/\/[^/]*\/([a-z]{2,4}(?:-[a-z]+)+-\d)/.exec(providerID)?.[1];

/** Reads the UID, the Nodes and the endpoint of a kubeconfig's cluster. Throws only if the kubeconfig is unusable. */
export async function discover(options: Parameters<typeof findKubeconfig>[0]): Promise<Discovery> {
  const found = findKubeconfig(options);
  if (!found) {
    const warnings = ['KUBECONFIG is not set and there is no ~/.kube/config, so no cluster was asked'];
    return { regions: [], nodes: [], endpoint: '', warnings };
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
  const listed = await ask('list the Nodes', () =>
    listAllPages(
      (page) => core.listNode(page),
      (node) => ({ node: summarizeNode(node), region: regionIn(node.spec?.providerID) }),
    ),
  );
  const nodes = listed?.map(({ node }) => node) ?? [];
  const readEndpoint = async () => {
    const { data } = await core.readNamespacedConfigMap({ namespace: 'kube-system', name: 'kubeadm-config' });
    return endpointOf(found.server, data?.ClusterConfiguration);
  };
  const endpoint = (listed && (await ask('read kubeadm-config', readEndpoint))) ?? found.origin;
  const source = `the context ${found.context}, at ${found.origin}`;
  return { source, uid, regions: uniq(compact(listed?.map(({ region }) => region) ?? [])), nodes, endpoint, warnings };
}
