import { base64 } from '../../../core/base64.ts';
import { standInFor } from '../../../core/kubeadm/self-hosting.ts';
import { backupFolderOf, secondsAt } from '../../../core/run/run.ts';
import type { StepFunction } from '../../runtime/step.ts';
import { done, waiting } from '../../runtime/step.ts';
import { requireSpare } from '../gate.ts';
import { ensureImages } from '../images.ts';
import type { ComponentInHand } from './component.ts';
import { componentInHand } from './component.ts';

/** Time for a kubelet to start the DaemonSet's API server again by itself. */
const REVIVAL_SECONDS = 30;

const otherStandIns = ({ node, COMPONENT }: ComponentInHand) =>
  (node.standIns ?? []).filter((each) => each !== COMPONENT);

/** Whichever way the run goes, the stand-in is of the old version. It needs nothing of the API. */
async function raise(hand: ComponentInHand) {
  const { run, records, hosts, node, direction, COMPONENT, before, readStored } = hand;
  if (!node.standIns?.includes(COMPONENT)) {
    await ensureImages(hand, [COMPONENT]);
    if (direction === 'forward' && hand.step.kind === 'raise-stand-in') await requireSpare(hand);
    await records.put('node', node.instanceId, { ...node, standIns: [...otherStandIns(hand), COMPONENT] });
  }
  const pod = standInFor(
    await readStored(before),
    COMPONENT,
    node.addresses?.[0] ?? '',
    `${backupFolderOf(run)}/volumes/${COMPONENT}`,
  );
  await hosts.run(node, 'raise-stand-in', { COMPONENT, POD: base64(pod) });
}

export const raiseStandIn: StepFunction = async (context) => {
  await raise(await componentInHand(context));
  return done();
};

/** A node whose API server is down has nothing to lose, so it passes no gate. */
export const reviveApiServer: StepFunction = async (context) => {
  const hand = await componentInHand(context);
  const { run, hosts, node, witness } = hand;
  if (!(await hosts.hasSent(node, 'raise-stand-in'))) {
    if ((await witness(['kube-apiserver'], 10))['kube-apiserver']?.healthy) return done();
    if (secondsAt(run.position) < REVIVAL_SECONDS) return waiting(`the API server on ${node.name} is not healthy`);
  }
  await raise(hand);
  return done('it was down, and has a stand-in');
};

export const dismissStandIn: StepFunction = async (context) => {
  const hand = await componentInHand(context);
  const { records, hosts, node, direction, COMPONENT, certificatesDir } = hand;
  if (direction === 'forward' && !(await hosts.isOut(node, 'dismiss-stand-in'))) await requireSpare(hand);
  await hosts.run(node, 'dismiss-stand-in', { PKI: certificatesDir, COMPONENT });
  await records.put('node', node.instanceId, { ...node, standIns: otherStandIns(hand) });
  return done(node.standIns?.includes(COMPONENT) ? undefined : 'there was none');
};
