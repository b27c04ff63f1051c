import { componentsIn } from '../../core/kubeadm/components.ts';
import { sameVersion } from '../../core/policy/version.ts';
import { NotYet } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { findNode, restoreCriSocket } from '../clients/kubernetes/nodes.ts';
import { type ControlPlaneContext, loadControlPlane } from '../control-plane/context.ts';
import { moveEtcdLeadership, requireSafeToStop } from '../control-plane/safety-checks.ts';
import { done, ofAttempt, type StepFunction, waiting } from '../runtime/step.ts';
import { upgradeKubeletOn } from './kubelet.ts';

/** A kubelet of another version restarts the static pods, so they have to become healthy again. */
async function requireStaticPodsHealthy({ node, hosts, readStatus }: ControlPlaneContext) {
  const components = componentsIn(node.controlPlane.manifests);
  const seen = await readStatus(components, 10);
  const unhealthy = components.find((component) => !seen[component]?.healthy);
  if (unhealthy)
    throw new NotYet(
      `${unhealthy} on ${node.name} is not healthy${seen[unhealthy]?.log ? `. Its last log lines:\n${seen[unhealthy].log}` : ''}`,
    );
  await hosts.run(node, 'restart-kubelet', {});
}

export const changeKubelet: StepFunction = async (stepContext) => {
  const context = await loadControlPlane(stepContext);
  const { run, records, direction, node, hosts } = context;
  const forward = direction === 'forward';

  // With nothing to undo, the safety checks are skipped. This matters when those checks are what failed the step.
  const begun = ofAttempt(run, `kubelet#${node.instanceId}`);
  if (!forward && !(await records.find('checkpoint', begun))) return done('the kubelet had not been changed');
  if (!(await hosts.isInFlight(node, forward ? 'upgrade-kubelet' : 'restore-kubelet'))) {
    await moveEtcdLeadership(context, await requireSafeToStop(context));
  }
  await records.put('checkpoint', begun, {});
  await (forward ? upgradeKubeletOn(hosts, await connect(run), node, run) : hosts.run(node, 'restore-kubelet', {}));
  await requireStaticPodsHealthy(context);

  const target = hopVersionOf(run);
  const api = await connect(run);
  if (!forward) await restoreCriSocket(api, node);
  const live = await findNode(api, node);
  if (live?.ready && sameVersion(live.kubelet, target) === forward) return done();
  const wanted = forward ? target : 'its old version';
  const saw = live ? `it ${live.ready ? 'Ready' : 'not Ready'} at ${live.kubelet}` : 'no such Node';
  return waiting(`expected ${node.name} to be Ready at ${wanted}, and saw ${saw}`);
};

/** Used during an API outage, so it makes no safety check and does not wait for the Node. */
export const restoreKubeletFiles: StepFunction = async (context) => {
  const { hosts, node } = await loadControlPlane(context);
  await hosts.run(node, 'restore-kubelet', {});
  return done();
};
