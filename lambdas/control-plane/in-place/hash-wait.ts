import { judgeComponentStatus } from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import { minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { manifestsOf, swapKey } from '../../../core/run/records.ts';
import { withPointOfNoReturn } from '../../../core/run/run.ts';
import { done, waiting } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { withoutSkipped } from '../manifest-edits.ts';

const WATCH_SECONDS = 10;

/** Once the last member has started on a new minor version, etcd is past its point of no return. */
async function afterEtcd({ run, all, records }: ControlPlaneContext) {
  const verified = (await records.swaps()).filter(({ component, hashAfter }) => component === 'etcd' && hashAfter);
  const crossing = all.filter((node) => {
    const { before, after = before } = manifestsOf(node, 'etcd');
    return minorsBetween(tagOf(before.image), tagOf(after.image)) > 0;
  });
  const isPast =
    crossing.length > 0 && crossing.every((node) => verified.some(({ instanceId }) => instanceId === node.instanceId));
  const reason = 'every member has run the new minor, after which the old one cannot start.';
  return isPast
    ? done(`etcd's point of no return: ${reason}`, { noReturn: withPointOfNoReturn(run, 'etcd', reason) })
    : done();
}

/** Verifies the swapped components by asking only their node, so it works while the API is down. */
export const waitForHash = controlPlaneStep(async (context) => {
  const { node, records, direction, readStatus, step } = context;
  const components = await withoutSkipped(context, step.components ?? []);
  if (components.length === 0) return done('these components were skipped');
  const seen = await readStatus(components, WATCH_SECONDS);
  const reasons = { pending: [] as string[], crashing: [] as string[] };

  for (const component of components) {
    const key = swapKey(node.instanceId, component);
    const swap = await records.find('swap', key);
    const status = seen[component];
    const verdict = judgeComponentStatus(expectationFor(node, component, direction, swap), status);
    if (verdict.state !== 'verified') reasons[verdict.state].push(`${component} on ${node.name}: ${verdict.reason}`);
    else if (swap && direction === 'forward') await records.put('swap', key, { ...swap, hashAfter: status?.hash });
    else if (swap && !swap.stays && !swap.undone) await records.put('swap', key, { ...swap, undone: true });
  }

  // A rollback has nothing else to try, so it gives a crashing component the step's whole timeout.
  const unverified = [...reasons.crashing, ...reasons.pending];
  if (unverified.length === 0)
    return direction === 'forward' && components.includes('etcd') ? afterEtcd(context) : done();
  if (direction === 'back' || reasons.pending.length > 0) return waiting(unverified.join('\n'));
  throw new StepFailed(unverified.join('\n'));
});
