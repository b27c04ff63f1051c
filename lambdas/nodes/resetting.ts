/** kubeadm reset on a drained worker. The instance is terminated whether or not that works. */

import { secondsSince } from '../../core/duration.ts';
import { maskText } from '../../core/policy/masking.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { Turn } from '../../core/run/pool-rollout.ts';
import { componentOf, listPods } from '../clients/kubernetes/workloads.ts';
import { logger } from '../runtime/lambda.ts';
import { nodeWith, type Scene } from './nodes-snapshot.ts';
import { classify } from './pools/faults.ts';

const RESET_SECONDS = 150;

/** How the script's refusal of a node that runs a control-plane component ends. It has no exit code of its own. */
export const NO_WORKER = 'so it is no worker';

/** Returns nothing once the node has been reset, or else why it has not been. Throws NotYet while that is open. */
async function tryReset(scene: Scene, turn: Turn) {
  if (secondsSince(turn.since) >= RESET_SECONDS) return `reset did not finish within ${RESET_SECONDS} s`;
  // A reset that works is itself a reason for the Node not to be Ready.
  if (!nodeWith(scene, turn)?.ready && !(await scene.hosts.hasSent(turn, 'reset'))) return 'the Node is not Ready';
  try {
    await scene.hosts.run(turn, 'reset', {});
    return undefined;
  } catch (error) {
    const fault = classify(error, turn.name);
    if (fault instanceof NotYet || fault.message.includes(NO_WORKER)) throw fault;
    return fault.message;
  }
}

/** The script refuses a control-plane node that has lost its label. Where it did not get that far, mirror pods tell. */
async function requireWorker({ api }: Scene, { name }: Turn) {
  const [component] = (await listPods(api, name)).flatMap((pod) => componentOf(pod) ?? []);
  if (component) throw new StepFailed(`${name} runs ${component}, ${NO_WORKER}, and is not terminated.`);
}

/** Returns once the instance may be terminated. Notes in the turn whether its kubelet may still be running. */
export async function reset(scene: Scene, turn: Turn) {
  const why = await tryReset(scene, turn);
  if (why === undefined) return;
  await requireWorker(scene, turn);
  logger.warn('A node is terminated without having been reset', { node: turn.name, reason: maskText(why) });
  turn.notReset = true;
}
