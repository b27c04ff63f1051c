import type { Check } from '../../core/api/diagnosis.ts';
import { maskText } from '../../core/policy/masking.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { instancesOf } from '../clients/ec2/instances.ts';
import { type Api, connect } from '../clients/kubernetes/api.ts';
import { readClusterUid } from '../clients/kubernetes/control-plane.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { whyWrongCluster } from '../runtime/cluster-identity.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';
import { checkCredential, checkRbac } from './access.ts';
import { checkAgents, checkTags } from './instances.ts';
import { checkDns, checkTcp, checkTls } from './network.ts';
import { failed, ok, skipped, type Verdict } from './verdict.ts';

async function checkIdentity(api: Api, context: StepContext) {
  const uid = await readClusterUid(api);
  const wrongCluster = await whyWrongCluster(context, uid, api.server);
  return wrongCluster
    ? failed(wrongCluster.message, wrongCluster.remedy)
    : ok(`This is the expected cluster: its kube-system has the UID ${uid}.`);
}

/** The checks of the API endpoint, in order. A check is skipped once an earlier check has failed. */
const API_CHECKS: [Check['name'], (api: Api, context: StepContext) => Promise<Verdict>][] = [
  ['dns', checkDns],
  ['tcp', checkTcp],
  ['tls', checkTls],
  ['credential', checkCredential],
  ['rbac', checkRbac],
  ['identity', checkIdentity],
];

const failIfUnanswered = (error: unknown) => {
  if (!(error instanceof NotYet)) throw error;
  return failed(`replank ${error.message}.`, 'Check that the API servers and etcd are healthy.');
};

async function checkApi(context: StepContext) {
  const checks: Check[] = [];
  const api = await connect(context.run).catch((error: unknown) => {
    if (!(error instanceof StepFailed)) throw error;
    const remedy = 'Correct the secret, or "kubeconfigSecret" in clusters.yaml.';
    checks.push({ name: 'secret', ...failed(error.message, remedy) });
  });
  if (api) checks.push({ name: 'secret', ...ok(`The secret holds a kubeconfig for ${maskText(api.server)}.`) });
  const firstFailure = () => checks.find(({ state }) => state === 'failed');
  for (const [name, check] of API_CHECKS) {
    const verdict =
      api && !firstFailure()
        ? await check(api, context).catch(failIfUnanswered)
        : skipped(`the ${firstFailure()?.name} check failed`);
    checks.push({ name, ...verdict });
  }
  return { checks, nodes: api && !firstFailure() ? await listNodes(api) : [] };
}

/** Runs the checks in Lambda with the stages' credential, since an operator's own machine may get different results. */
export const diagnose: StepFunction = async (context) => {
  const { run, records } = context;
  const [{ checks, nodes }, instances] = await Promise.all([checkApi(context), instancesOf(run.request.cluster)]);
  checks.push({ name: 'tags', ...(await checkTags(run, instances, nodes)) });
  checks.push({ name: 'agents', ...(await checkAgents(instances, nodes)) });

  await records.put('diagnosis', '', { checks });
  const failures = checks
    .filter(({ state }) => state === 'failed')
    .map(({ name, detail, remedy }) => `${name}: ${detail} ${remedy}`);
  return done(undefined, {
    outcome:
      failures.length > 0
        ? { state: 'blocked', message: failures.join('\n') }
        : { state: 'planned', message: 'replank can reach the cluster and its nodes.' },
  });
};
