import { sendAhead, stepsAhead } from '../../control-plane/ahead.ts';
import { keepEdits, knownDigests } from '../../control-plane/edits.ts';
import { requireSpare } from '../../control-plane/gate.ts';
import { ensureImages } from '../../control-plane/images.ts';
import { type InHand, inHand } from '../../control-plane/member.ts';
import { lookBeforeEtcd, observeSwaps, placeManifests, recordSwaps } from '../../control-plane/swaps.ts';
import { KUBERNETES } from '../../model/components.ts';
import { together } from '../../model/together.ts';
import { done, type StepFunction } from '../../stage/step.ts';

async function prepareToStop(hand: InHand) {
  const { records, node, direction } = hand;
  // On the way back, a node that is half changed has nothing to lose by trying.
  const isWhole = (await records.swaps(node.instanceId)).every(({ hashAfter }) => hashAfter);
  const [pulled, kept, , swaps] = await together([
    direction === 'forward' || isWhole ? ensureImages(hand) : undefined,
    keepEdits(hand, KUBERNETES),
    // Once more, since leaving a load balancer takes minutes.
    requireSpare(hand),
    observeSwaps(hand, KUBERNETES),
  ]);
  // And so may a pull.
  if (pulled ?? kept) await requireSpare(hand);
  await recordSwaps(hand, swaps);
  return pulled ?? kept;
}

export const stopApiServer: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, node, certificatesDir } = hand;
  const note = (await hosts.isOut(node, 'withhold')) ? undefined : await prepareToStop(hand);
  const [[next], KNOWN] = await Promise.all([stepsAhead(hand), knownDigests(hand)]);
  await together([
    hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: KUBERNETES.join(' '), EARLY: 'true', KNOWN }),
    // On the way back a member may still be starting, and whether it has decides if it can go back.
    hand.direction === 'forward' && next?.step.kind === 'upgrade-etcd' && sendAhead(hand, next, lookBeforeEtcd),
  ]);
  return done(note);
};

export const swapManifest: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { components = [] } = context.step;
  // A node that is out of service had its images and its manifests checked before its API server stopped.
  const isChecked = hand.node.outOfService;
  const [pulled, kept, swaps] = await together([
    isChecked ? undefined : ensureImages(hand, components),
    isChecked ? undefined : keepEdits(hand, components),
    observeSwaps(hand, components),
  ]);
  await recordSwaps(hand, swaps);
  await placeManifests(hand, components);
  return done(pulled ?? kept);
};

export const refreshKubelet: StepFunction = async (context) => {
  const { hosts, node } = await inHand(context);
  await hosts.run(node, 'restart-kubelet', {});
  return done();
};
