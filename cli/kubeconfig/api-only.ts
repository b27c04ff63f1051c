/** `plan` from a kubeconfig alone: no clusters file, no AWS account and no access to a node. */

import { difference } from 'es-toolkit';
import { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { finding } from '../../core/api/findings.ts';
import { planOf } from '../../core/api/plan.ts';
import { intentOf } from '../../core/api/request.ts';
import { KubernetesVersion } from '../../core/policy/version.ts';
import { NotYet, Refused, StepFailed } from '../../core/run/errors.ts';
import { planFromApi } from '../../lambdas/plan/api-only-plan.ts';
import { requestFor, type UpgradeOptions } from '../invocation.ts';
import { say } from '../terminal.ts';
import { clusterNameIn, requireKubeconfig } from './finding.ts';
import { apiOf } from './self-contained.ts';

export async function planFromKubeconfig(options: UpgradeOptions) {
  const found = requireKubeconfig(options);
  const cluster = clusterNameIn(found);
  const request = requestFor(cluster, { ...options, planOnly: true });
  const intent = intentOf(request);
  const [needsNodes] = difference(Object.keys(intent), ['to', 'override']);
  if (needsNodes) throw new Refused(`A plan with "${needsNodes}" has to read the nodes. Add --ssh.`);
  if (intent.to && !KubernetesVersion.safeParse(intent.to).success)
    throw new Refused(
      `Only a node can look up the newest release of "${intent.to}". Name a full version, such as v1.34.3, or add --ssh.`,
    );
  say(`Reading the context ${found.context}, at ${found.origin}.`);
  const settings = ClusterSettings.parse({ kubeconfigSecret: cluster });
  const { to, plan } = await planFromApi(await apiOf(found), cluster, intent, settings).catch((error: unknown) => {
    if (!(error instanceof NotYet || error instanceof StepFailed)) throw error;
    const blocker =
      error instanceof NotYet
        ? finding(
            'api-unreachable',
            cluster,
            `replank ${error.message}.`,
            'Check that kubectl can do that with this kubeconfig.',
          )
        : finding('cannot-plan', cluster, error.message, 'Check that the context is that of a kubeadm cluster.');
    return { to: intent.to ?? '', plan: planOf([blocker]) };
  });
  return { run: { id: '', kind: 'plan' as const, request, intent, to }, plan };
}
