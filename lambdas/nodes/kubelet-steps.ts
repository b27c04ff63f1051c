import { componentsIn } from '../../core/kubeadm/components.ts';
import { sameVersion } from '../../core/policy/version.ts';
import { NotYet } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { findNode, restoreCriSocket } from '../clients/kubernetes/nodes.ts';
import { type InHand, inHand } from '../control-plane/context.ts';
import { requireFollower, requireSpare } from '../control-plane/gate.ts';
import { done, ofAttempt, type StepFunction, waiting } from '../runtime/step.ts';
import { upgradeKubeletOn } from './kubelet.ts';

/** A kubelet of another version restarts the static pods. */
async function requireControlPlaneBack({ node, hosts, witness }: InHand) {
  const components = componentsIn(node.controlPlane.manifests);
  const seen = await witness(components, 10);
  const sick = components.find((component) => !seen[component]?.healthy);
  if (sick)
    throw new NotYet(
      `${sick} on ${node.name} is not healthy${seen[sick]?.log ? `. Its last log lines:\n${seen[sick].log}` : ''}`,
    );
  await hosts.run(node, 'restart-kubelet', {});
}

export const changeKubelet: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { run, records, direction, node, hosts } = hand;
  const forward = direction === 'forward';

  // With nothing to undo there is no gate to pass, which matters when it was the gate that failed.
  const begun = ofAttempt(run, `kubelet#${node.instanceId}`);
  if (!forward && !(await records.find('checkpoint', begun))) return done('it had not been changed');
  if (!(await hosts.isOut(node, forward ? 'upgrade-kubelet' : 'restore-kubelet'))) {
    await requireFollower(hand, await requireSpare(hand));
  }
  await records.put('checkpoint', begun, {});
  await (forward ? upgradeKubeletOn(hosts, await connect(run), node, run) : hosts.run(node, 'restore-kubelet', {}));
  await requireControlPlaneBack(hand);

  const target = hopVersionOf(run);
  const api = await connect(run);
  if (!forward) await restoreCriSocket(api, node);
  const live = await findNode(api, node);
  if (live?.ready && sameVersion(live.kubelet, target) === forward) return done();
  const wanted = forward ? target : 'its old version';
  const saw = live ? `it ${live.ready ? 'Ready' : 'not Ready'} at ${live.kubelet}` : 'no such Node';
  return waiting(`expected ${node.name} to be Ready at ${wanted}, and saw ${saw}`);
};

/** During an API outage, when there is no gate to pass and nothing to wait for. */
export const restoreKubeletFiles: StepFunction = async (context) => {
  const { hosts, node } = await inHand(context);
  await hosts.run(node, 'restore-kubelet', {});
  return done();
};
