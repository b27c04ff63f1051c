/** Checks that the API server accepts replank's credential, and that RBAC allows what replank needs. */
import type { V1ResourceAttributes } from '@kubernetes/client-node';
import { listNames } from '../../core/api/findings.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { rbacRulesFor } from '../clients/kubernetes/rbac.ts';
import type { StepContext } from '../runtime/step.ts';
import { failed, ok } from './verdict.ts';

/** Any authenticated user may create a SelfSubjectAccessReview, so a 401 or 403 means that the credential is bad. */
const canI = (api: Api, resourceAttributes: V1ResourceAttributes) =>
  api.call(
    'review its RBAC permissions',
    ({ authorization }) =>
      authorization
        .createSelfSubjectAccessReview({ body: { spec: { resourceAttributes } } })
        .then(({ status }) => status?.allowed ?? false),
    { 401: () => 'rejects the credential', 403: () => 'treats the caller as anonymous' },
  );

export async function checkCredential(api: Api) {
  const answer = await canI(api, { verb: 'list', resource: 'nodes' });
  return typeof answer === 'string'
    ? failed(
        `The API server ${answer}.`,
        'Run `replank connect`, or store a kubeconfig with the current token of the Secret kube-system/replank, which `replank rbac` creates.',
      )
    : ok('The API server accepts the credential.');
}

export async function checkRbac(api: Api, { run: { settings } }: StepContext) {
  const wanted = Object.values(rbacRulesFor(settings))
    .flat()
    .flatMap(({ group, resources, verbs, names }) =>
      resources.flatMap((path) =>
        verbs.flatMap((verb) => (names ?? [undefined]).map((name) => ({ group, path, verb, name }))),
      ),
    );
  const lacking = await mapConcurrently(wanted, async ({ group, path, verb, name }) => {
    const [resource, subresource] = path.split('/');
    const allowed = await canI(api, { group, resource, subresource, verb, name, namespace: name && 'kube-system' });
    return allowed === true ? [] : [[verb, path, name].filter(Boolean).join(' ')];
  });
  return lacking.flat().length > 0
    ? failed(
        `The credential may not ${listNames(lacking.flat(), 8)}.`,
        `Run \`replank connect\` again, or \`replank rbac${settings.surgeSingleReplicas ? ' --surge-single-replicas' : ''}${settings.planOnly ? ' --plan-only' : ''} | kubectl apply -f -\`.`,
      )
    : ok(`The credential has all ${wanted.length} rights that replank needs.`);
}
