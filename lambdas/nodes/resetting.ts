/** Runs kubeadm reset on a drained worker. The instance is terminated whether or not the reset works. */

import { secondsSince } from '../../core/duration.ts';
import { maskText } from '../../core/policy/masking.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { NodeUpgrade } from '../../core/run/pool-rollout.ts';
import { componentOf, listPods } from '../clients/kubernetes/workloads.ts';
import { logger } from '../runtime/lambda.ts';
import { findNodeByUid, type NodesContext } from './context.ts';
import { classify } from './pools/faults.ts';

const RESET_SECONDS = 150;
/** More at once would be throttled by SSM, and every other node of the poll would wait meanwhile. */
const RESETS_PER_POLL = 3;
/** After this long a reset is sent in any case, so that slow polls do not use up its time. */
const MAX_QUEUED_SECONDS = 20;

/**
 * The end of the message with which reset.sh refuses a control-plane node. That refusal has no exit code of its own.
 */
export const NO_WORKER = 'so it is no worker';

/** Throws NotYet if the reset is left to a later poll. */
async function requireTurn({ hosts, resetsSent }: NodesContext, upgrade: NodeUpgrade) {
  if (await hosts.isInFlight(upgrade, 'reset')) return;
  if (resetsSent.size >= RESETS_PER_POLL && secondsSince(upgrade.since) < MAX_QUEUED_SECONDS)
    throw new NotYet('its kubeadm reset is queued');
  resetsSent.add(upgrade.instanceId);
}

/** Returns nothing if the node was reset, or the reason why it was not. Throws NotYet while the reset is running. */
async function tryReset(context: NodesContext, upgrade: NodeUpgrade) {
  if (secondsSince(upgrade.since) >= RESET_SECONDS) return `reset did not finish within ${RESET_SECONDS} s`;
  // A successful reset makes the Node NotReady, so readiness matters only before the command is sent.
  if (!findNodeByUid(context, upgrade)?.ready && !(await context.hosts.hasSent(upgrade, 'reset')))
    return 'the Node is not Ready';
  await requireTurn(context, upgrade);
  try {
    await context.hosts.run(upgrade, 'reset', {});
    return undefined;
  } catch (error) {
    const fault = classify(error, upgrade.name);
    if (fault instanceof NotYet || fault.message.includes(NO_WORKER)) throw fault;
    return fault.message;
  }
}

/** reset.sh refuses a control-plane node that has lost its label. If the script did not run, mirror pods reveal one. */
async function requireWorker({ api }: NodesContext, { name }: NodeUpgrade) {
  const [component] = (await listPods(api, name)).flatMap((pod) => componentOf(pod) ?? []);
  if (component) throw new StepFailed(`${name} runs ${component}, ${NO_WORKER}, and is not terminated.`);
}

/** Returns once the instance may be terminated. Sets `notReset` if its kubelet may still be running. */
export async function reset(context: NodesContext, upgrade: NodeUpgrade) {
  const why = await tryReset(context, upgrade);
  if (why === undefined) return;
  await requireWorker(context, upgrade);
  logger.warn('A node is terminated without having been reset', { node: upgrade.name, reason: maskText(why) });
  upgrade.notReset = true;
}
