import { sendAhead, stepsAhead } from '../../control-plane/ahead.ts';
import { requireSpare } from '../../control-plane/gate.ts';
import { ensureImages } from '../../control-plane/images.ts';
import { type InHand, inHand } from '../../control-plane/member.ts';
import { lookBeforeEtcd, observeSwaps, placeManifests, recordSwaps } from '../../control-plane/swaps.ts';
import { KUBERNETES } from '../../model/components.ts';
import { StepFailed } from '../../model/errors.ts';
import { manifestsOf, staticPodsOf } from '../../model/records.ts';
import { together } from '../../model/together.ts';
import { done, type StepFunction } from '../../stage/step.ts';

/** A soak lasts for days. A backup must not undo what somebody has changed meanwhile, such as an encryption provider. */
async function requireUnedited({ node, witness }: InHand) {
  const seen = await witness(staticPodsOf(node));
  for (const component of staticPodsOf(node)) {
    const { before, after } = manifestsOf(node, component);
    if (!after || ['', before.digest, after.digest].includes(seen[component]?.manifest ?? '')) continue;
    throw new StepFailed(
      `The manifest of ${component} on ${node.name} was edited during the soak, and its backup lacks that. Undo the edit, and roll back again.`,
    );
  }
}

async function prepareToStop(hand: InHand) {
  const { run, records, node, direction } = hand;
  // On the way back, a node that is half changed has nothing to lose by trying.
  const isWhole = (await records.swaps(node.instanceId)).every(({ hashAfter }) => hashAfter);
  const [pulled, , , swaps] = await together([
    direction === 'forward' || isWhole ? ensureImages(hand) : undefined,
    direction === 'back' && isWhole && run.hop?.kind === 'emulation' && requireUnedited(hand),
    // Once more, since leaving a load balancer takes minutes.
    requireSpare(hand),
    observeSwaps(hand, KUBERNETES),
  ]);
  // And so may a pull.
  if (pulled) await requireSpare(hand);
  await recordSwaps(hand, swaps);
  return pulled;
}

export const stopApiServer: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, node, certificatesDir } = hand;
  const note = (await hosts.isOut(node, 'withhold')) ? undefined : await prepareToStop(hand);
  const [next] = await stepsAhead(hand);
  await together([
    hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: KUBERNETES.join(' '), EARLY: 'true' }),
    // On the way back a member may still be starting, and whether it has decides if it can go back.
    hand.direction === 'forward' && next?.step.kind === 'upgrade-etcd' && sendAhead(hand, next, lookBeforeEtcd),
  ]);
  return done(note);
};

export const swapManifest: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { components = [] } = context.step;
  const [note, swaps] = await together([
    // A node that is out of service had its images checked before its API server stopped.
    hand.node.outOfService ? undefined : ensureImages(hand, components),
    observeSwaps(hand, components),
  ]);
  await recordSwaps(hand, swaps);
  await placeManifests(hand, components);
  return done(note);
};

export const refreshKubelet: StepFunction = async (context) => {
  const { hosts, node } = await inHand(context);
  await hosts.run(node, 'restart-kubelet', {});
  return done();
};
