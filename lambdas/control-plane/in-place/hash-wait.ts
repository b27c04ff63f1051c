import { judgeSighting } from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import { minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { manifestsOf, swapKey } from '../../../core/run/records.ts';
import { pastNoReturn } from '../../../core/run/run.ts';
import { done, type StepFunction, waiting } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';
import { withoutThoseLeftAlone } from '../edits.ts';

const WATCH_SECONDS = 10;

/** The member that is the last to start on a new minor takes the whole of etcd past its point of no return. */
async function afterEtcd({ run, all, records }: InHand) {
  const proven = (await records.swaps()).filter(({ component, hashAfter }) => component === 'etcd' && hashAfter);
  const crossing = all.filter((node) => {
    const { before, after = before } = manifestsOf(node, 'etcd');
    return minorsBetween(tagOf(before.image), tagOf(after.image)) > 0;
  });
  const isPast =
    crossing.length > 0 && crossing.every((node) => proven.some(({ instanceId }) => instanceId === node.instanceId));
  const reason = 'every member has run the new minor, after which the old one cannot start.';
  return isPast
    ? done(`etcd's point of no return: ${reason}`, { noReturn: pastNoReturn(run, 'etcd', reason) })
    : done();
}

/** The first witness. It needs nothing but the node, so it works while the API is down. */
export const waitForHash: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { node, records, direction, witness, step } = hand;
  const components = await withoutThoseLeftAlone(hand, step.components ?? []);
  if (components.length === 0) return done('left alone');
  const seen = await witness(components, WATCH_SECONDS);
  const reasons = { pending: [] as string[], crashing: [] as string[] };

  for (const component of components) {
    const key = swapKey(node.instanceId, component);
    const swap = await records.find('swap', key);
    const sighting = seen[component];
    const verdict = judgeSighting(expectationFor(node, component, direction, swap), sighting);
    if (verdict.state !== 'proven') reasons[verdict.state].push(`${component} on ${node.name}: ${verdict.reason}`);
    else if (swap && direction === 'forward') await records.put('swap', key, { ...swap, hashAfter: sighting?.hash });
    else if (swap && !swap.stays && !swap.undone) await records.put('swap', key, { ...swap, undone: true });
  }

  // On the way back there is nothing else to try, so a component that crashes gets all of the step's time.
  const unproven = [...reasons.crashing, ...reasons.pending];
  if (unproven.length === 0) return direction === 'forward' && components.includes('etcd') ? afterEtcd(hand) : done();
  if (direction === 'back' || reasons.pending.length > 0) return waiting(unproven.join('\n'));
  throw new StepFailed(unproven.join('\n'));
};
