import { COMPONENTS, KUBERNETES } from '../../../core/kubeadm/components.ts';
import { together } from '../../../core/together.ts';
import { done, type StepFunction } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';
import { keepEdits, knownDigests, optionalComponents } from '../edits.ts';
import { requireSpare } from '../gate.ts';
import { ensureImages } from '../images.ts';
import { sendAhead, stepsAhead } from '../send-ahead.ts';
import { lookBeforeEtcd, observeSwaps, placeManifests, recordSwaps } from '../swaps.ts';

async function prepareToStop(hand: InHand, changesEtcd: boolean) {
  const { records, node, direction } = hand;
  // On the way back, a node that is half changed has nothing to lose by trying.
  const isWhole = (await records.swaps(node.instanceId)).every(({ hashAfter }) => hashAfter);
  const [pulled, kept, , swaps] = await together([
    direction === 'forward' || isWhole ? ensureImages(hand) : undefined,
    keepEdits(hand, changesEtcd && !hand.run.noReturn.etcd ? COMPONENTS : KUBERNETES),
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
  const { hosts, records, run, node, certificatesDir } = hand;
  const [next] = await stepsAhead(hand);
  const changesEtcd = next?.step.kind === 'upgrade-etcd';
  const note = (await hosts.isOut(node, 'withhold')) ? undefined : await prepareToStop(hand, changesEtcd);
  const [KNOWN, optional] = await Promise.all([knownDigests(hand), optionalComponents(hand)]);
  const [{ leftAlone }] = await together([
    hosts.run(node, 'withhold', {
      PKI: certificatesDir,
      COMPONENTS: KUBERNETES.join(' '),
      EARLY: 'true',
      KNOWN,
      OPTIONAL: optional.join(' '),
    }),
    // On the way back a member may still be starting, and whether it has decides if it can go back.
    hand.direction === 'forward' && changesEtcd && sendAhead(hand, next, lookBeforeEtcd),
  ]);
  const swaps = leftAlone ? await records.swaps(node.instanceId) : [];
  await recordSwaps(
    hand,
    swaps.flatMap((swap) => (leftAlone?.includes(swap.component) ? { ...swap, leftAloneIn: run.position.leg } : [])),
  );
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
