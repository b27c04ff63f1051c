import type { Check } from '../../core/api/diagnosis.ts';
import { maskText } from '../../core/policy/masking.ts';
import { FINISH } from '../../core/procedures/route.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { instancesOf } from '../clients/ec2/instances.ts';
import { type Api, connect } from '../clients/kubernetes/api.ts';
import { readClusterUid } from '../clients/kubernetes/control-plane.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { whyStranger } from '../runtime/cluster-identity.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';
import { checkCredential, checkRbac } from './access.ts';
import { checkAgents, checkTags } from './instances.ts';
import { checkDns, checkTcp, checkTls } from './network.ts';
import { failed, ok, type Verdict } from './verdict.ts';

async function checkIdentity(api: Api, context: StepContext) {
  const uid = await readClusterUid(api);
  const stranger = await whyStranger(context, uid, api.server);
  return stranger
    ? failed(stranger.message, stranger.remedy)
    : ok(`It is the cluster whose kube-system has the UID ${uid}.`);
}

/** Each needs those before it. */
const LAYERS: [Check['name'], (api: Api, context: StepContext) => Promise<Verdict>][] = [
  ['dns', checkDns],
  ['tcp', checkTcp],
  ['tls', checkTls],
  ['credential', checkCredential],
  ['rbac', checkRbac],
  ['identity', checkIdentity],
];

const unanswered = (error: unknown) => {
  if (!(error instanceof NotYet)) throw error;
  return failed(`replank ${error.message}.`, 'Check that the API servers and etcd are healthy.');
};

async function checkApi(context: StepContext) {
  const checks: Check[] = [];
  const api = await connect(context.run).catch((error: unknown) => {
    if (!(error instanceof StepFailed)) throw error;
    checks.push({
      name: 'secret',
      ...failed(error.message, 'Correct the secret, or "kubeconfigSecret" in clusters.yaml.'),
    });
  });
  if (api) checks.push({ name: 'secret', ...ok(`It holds a kubeconfig for ${maskText(api.server)}.`) });
  const fault = () => checks.find(({ state }) => state === 'failed');
  for (const [name, check] of LAYERS) {
    const verdict: Verdict =
      api && !fault()
        ? await check(api, context).catch(unanswered)
        : { state: 'skipped', detail: `It needs ${fault()?.name}.` };
    checks.push({ name, ...verdict });
  }
  return { checks, nodes: api && !fault() ? await listNodes(api) : [] };
}

/** From where the stages run, and with their credential, since a person's own machine may see something else. */
export const diagnose: StepFunction = async (context) => {
  const { run, records } = context;
  const [{ checks, nodes }, instances] = await Promise.all([checkApi(context), instancesOf(run.request.cluster)]);
  checks.push({ name: 'tags', ...(await checkTags(run, instances, nodes)) });
  checks.push({
    name: 'agents',
    ...(instances.length > 0 ? await checkAgents(instances, nodes) : { state: 'skipped', detail: 'It needs tags.' }),
  });

  await records.put('diagnosis', '', { checks });
  await records.putSteps(run.position, [FINISH], run.position.index + 1);
  const faults = checks
    .filter(({ state }) => state === 'failed')
    .map(({ name, detail, remedy }) => `${name}: ${detail} ${remedy}`);
  return done(undefined, {
    outcome:
      faults.length > 0
        ? { state: 'blocked', message: faults.join('\n') }
        : { state: 'planned', message: 'replank can reach the cluster and its nodes.' },
  });
};
