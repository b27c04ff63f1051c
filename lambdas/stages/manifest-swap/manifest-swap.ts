import { requireSpare } from '../../control-plane/gate.ts';
import { inHand } from '../../control-plane/member.ts';
import { placeManifests, recordSwaps } from '../../control-plane/swaps.ts';
import { CONTROLLERS, type Component } from '../../model/components.ts';
import { done, type StepFunction } from '../../stage/stage.ts';

const STOPPED: Component[] = ['kube-apiserver', ...CONTROLLERS];

export const stopApiServer: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, node, certificatesDir } = hand;
  if (!(await hosts.hasSent(node, 'withhold'))) {
    // Once more, since leaving a load balancer takes minutes.
    await requireSpare(hand);
    await recordSwaps(hand, STOPPED);
  }
  await hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: STOPPED.join(' ') });
  return done();
};

export const swapManifest: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { components = [] } = context.step;
  await recordSwaps(hand, components);
  await placeManifests(hand, components);
  return done();
};

export const refreshKubelet: StepFunction = async (context) => {
  const { hosts, node } = await inHand(context);
  await hosts.run(node, 'restart-kubelet', {});
  return done();
};
