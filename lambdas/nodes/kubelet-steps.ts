import { difference } from 'es-toolkit';
import { CONTROLLERS, componentsIn } from '../../core/kubeadm/components.ts';
import { sameVersion } from '../../core/policy/version.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { findNode, restoreCriSocket } from '../clients/kubernetes/nodes.ts';
import { controlPlaneStep, requireHealthyOn } from '../control-plane/context.ts';
import { moveEtcdLeadership, requireSafeToStop } from '../control-plane/safety-checks.ts';
import { done, ofAttempt, waiting } from '../runtime/step.ts';
import { describeReadiness, upgradeKubeletOn } from './kubelet.ts';

export const changeKubelet = controlPlaneStep(async (context) => {
  const { run, records, direction, node, hosts } = context;
  const forward = direction === 'forward';

  // With nothing to undo, the safety checks are skipped. This matters when those checks are what failed the step.
  const begun = ofAttempt(run, `kubelet#${node.instanceId}`);
  if (!forward && !(await records.find('checkpoint', begun))) return done('the kubelet had not been changed');
  if (!(await hosts.isInFlight(node, forward ? 'upgrade-kubelet' : 'restore-kubelet'))) {
    const etcd = await requireSafeToStop(context);
    if (!node.controlPlane.keepsStaticPods) await moveEtcdLeadership(context, etcd);
  }
  // The record of a later attempt would not show that this node had the target version all along.
  const keepsVersion = ofAttempt(run, `same-kubelet#${node.instanceId}`);
  if (forward && sameVersion(node.kubelet, hopVersionOf(run))) await records.put('checkpoint', keepsVersion, {});
  await records.put('checkpoint', begun, {});
  const stopping = {
    STOP_API_SERVER: node.outOfService && context.others.length > 0 ? 'true' : '',
    FORWARDING: node.forwarding ? 'true' : '',
  };
  await (forward
    ? upgradeKubeletOn(hosts, await connect(run), node, run, stopping)
    : hosts.run(node, 'restore-kubelet', stopping));
  // A kubelet of another version restarts the static pods, so they have to become healthy again. The controller manager and
  // the scheduler exit until their API server is back, and a second restart of the kubelet ends their back-off.
  const components = componentsIn(node.controlPlane.manifests);
  if (!(await hosts.hasSent(node, 'restart-kubelet')))
    await requireHealthyOn(node, context, difference(components, CONTROLLERS));
  await hosts.run(node, 'restart-kubelet', {});
  await requireHealthyOn(node, context, components);

  const target = hopVersionOf(run);
  const api = await connect(run);
  if (!forward) await restoreCriSocket(api, node);
  const live = await findNode(api, node);
  const isTargetWanted = forward || (await records.find('checkpoint', keepsVersion)) !== undefined;
  if (live?.ready && sameVersion(live.kubelet, target) === isTargetWanted) return done();
  const wanted = forward ? target : 'its old version';
  return waiting(`expected ${node.name} to be Ready at ${wanted}, and saw ${describeReadiness(live)}`);
});

/** Used during an API outage, so it makes no safety check and does not wait for the Node. */
export const restoreKubeletFiles = controlPlaneStep(async ({ hosts, node }) => {
  await hosts.run(node, 'restore-kubelet', {});
  return done();
});
