/** The services that the API server itself calls: admission webhooks and aggregated APIs. */
import type { V1MutatingWebhookConfiguration, V1RuleWithOperations } from '@kubernetes/client-node';
import { uniq } from 'es-toolkit';
import { type Api, listAllPages } from './api.ts';

const has = (list: string[] | undefined, ...wanted: string[]) => wanted.some((each) => list?.includes(each));

const matchesEverything = ({ apiGroups, resources }: V1RuleWithOperations) =>
  has(apiGroups, '*', '') && has(resources, '*', '*/*');

const matchesNewPods = ({ apiGroups, resources, operations }: V1RuleWithOperations) =>
  has(apiGroups, '*', '') && has(resources, '*', '*/*', 'pods') && has(operations, '*', 'CREATE');

const failClosedIn = ({ metadata, webhooks = [] }: V1MutatingWebhookConfiguration) =>
  webhooks
    .filter(({ failurePolicy }) => failurePolicy !== 'Ignore')
    .map(({ name, rules = [], clientConfig: { service }, namespaceSelector = {}, objectSelector = {} }) => ({
      name: `${metadata?.name}/${name}`,
      namespaceSelector,
      objectSelector,
      service: service && `${service.namespace}/${service.name}`,
      matchesEverything: rules.some(matchesEverything),
      matchesNewPods: rules.some(matchesNewPods),
    }));

/** The node of each ready pod behind a Service. Terminating pods are left out. */
async function nodesBehind(api: Api, service: string) {
  const [namespace = '', name] = service.split('/');
  const labelSelector = `kubernetes.io/service-name=${name}`;
  const slices = await listAllPages(
    (page) =>
      api.call(`list the endpoints of ${service}`, ({ discovery }) =>
        discovery.listNamespacedEndpointSlice({ namespace, labelSelector, ...page }),
      ),
    ({ endpoints }) =>
      (endpoints ?? []).filter(({ conditions }) => conditions?.ready !== false && !conditions?.terminating),
  );
  return slices.flat().map(({ nodeName }) => nodeName ?? '');
}

/** The webhooks whose failure rejects a request. `nodes` is undefined for a webhook that is called by URL. */
export async function listFailClosedWebhooks(api: Api) {
  const configurations = await Promise.all([
    listAllPages(
      (page) =>
        api.call('list validating webhooks', ({ admission }) => admission.listValidatingWebhookConfiguration(page)),
      failClosedIn,
    ),
    listAllPages(
      (page) => api.call('list mutating webhooks', ({ admission }) => admission.listMutatingWebhookConfiguration(page)),
      failClosedIn,
    ),
  ]);
  const webhooks = configurations.flat(2);
  const services = uniq(webhooks.flatMap(({ service }) => service ?? []));
  const nodes = await Promise.all(services.map((service) => nodesBehind(api, service)));
  return webhooks.map((each) => ({ ...each, nodes: each.service ? nodes[services.indexOf(each.service)] : undefined }));
}

export async function listUnavailableApis(api: Api) {
  const all = await listAllPages(
    (page) => api.call('list aggregated APIs', ({ aggregation }) => aggregation.listAPIService(page)),
    ({ metadata, spec, status }) => {
      const available = status?.conditions?.find(({ type }) => type === 'Available');
      return spec?.service && available?.status !== 'True'
        ? [{ name: metadata?.name ?? '', why: available?.message ?? 'it has no status' }]
        : [];
    },
  );
  return all.flat();
}
