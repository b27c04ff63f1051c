import { inHand } from '../../control-plane/member.ts';
import { StepFailed } from '../../model/errors.ts';
import { expectationFor } from '../../model/expectation.ts';
import { swapKey } from '../../model/records.ts';
import { judgeSighting } from '../../model/witness.ts';
import { done, type StepFunction, waiting } from '../../stage/stage.ts';

const WATCH_SECONDS = 10;

/** The first witness. It needs nothing but the node, so it works while the API is down. */
export const waitForHash: StepFunction = async (context) => {
  const { node, records, direction, witness, step } = await inHand(context);
  const { components = [] } = step;
  const seen = await witness(components, WATCH_SECONDS);
  const reasons = { pending: [] as string[], crashing: [] as string[] };

  for (const component of components) {
    const key = swapKey(node.instanceId, component);
    const swap = await records.find('swap', key);
    const sighting = seen[component];
    const verdict = judgeSighting(expectationFor(node, component, direction, swap), sighting);
    if (verdict.state !== 'proven') reasons[verdict.state].push(`${component} on ${node.name}: ${verdict.reason}`);
    else if (swap && direction === 'forward') await records.put('swap', key, { ...swap, hashAfter: sighting?.hash });
  }

  // On the way back there is nothing else to try, so a component that crashes gets all of the step's time.
  const unproven = [...reasons.crashing, ...reasons.pending];
  if (unproven.length === 0) return done();
  if (direction === 'back' || reasons.pending.length > 0) return waiting(unproven.join('\n'));
  throw new StepFailed(unproven.join('\n'));
};
