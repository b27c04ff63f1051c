import { messageOf } from '../../core/run/errors.ts';
import {
  CONFIDENTIAL,
  DEFERRED,
  OPERATIONS,
  type Operation,
  PARAMETERS,
  ssmName,
  WRONG_KEY,
} from '../../ssm/operations.ts';
import type { Command, ScriptResult } from '../services/run-command.ts';
import { decryptParameters, encryptAnswer } from './encryption.ts';
import type { Machine } from './machine.ts';
import { Deferred, type Parameters } from './operation.ts';
import { operations } from './operations.ts';
import type { World } from './world.ts';

/** Follows the protocol of ssm/scripts/lib/protocol.sh: the lock, the expiry, the fence and the stored result. */
async function perform(world: World, node: Machine, name: Operation, given: Parameters) {
  const { mode } = OPERATIONS[name];
  const heartbeat = () => {
    for (const listener of [node.watchdog, node.forwarding?.unit])
      if (listener?.run === given.RUN) listener.lastHeartbeatAt = world.clock.now();
  };
  heartbeat();
  world.invariants.beforeOperation(node, name);
  if (mode === 'observation') return operations[name](world, node, given);

  const outcome = node.lock.then(async () => {
    if (node.clockSeconds > Number(given.EXPIRES)) throw new Error('Refused: this command has expired.');
    // A rollback (BACK) may use the disk space that was reserved for it, and ensure-images writes only to memory.
    if (node.hasFullDisk && !given.BACK && name !== 'ensure-images') throw new Error('cp: No space left on device');
    if (given.FENCE && Number(given.FENCE) < node.fence)
      throw new Error(`Refused: this command has fencing number ${given.FENCE} and the node is at ${node.fence}.`);
    if (mode === 'change') node.fence = Number(given.FENCE);
    const key = `${given.RUN}/${given.OPERATION}`;
    const result = node.results.get(key) ?? (await operations[name](world, node, given));
    node.results.set(key, result);
    heartbeat();
    world.invariants.check();
    return result;
  });
  node.lock = outcome.then(
    () => {},
    () => {},
  );
  return outcome;
}

/** Runs the TypeScript version of an SSM document's operation on a simulated node. The script itself is not run. */
export async function deliver(world: World, instanceId: string, { source }: Command): Promise<ScriptResult> {
  if (source) {
    const { name = '' } = world.machines.find(({ id }) => id === instanceId) ?? {};
    const { seconds, isLost } = world.delivery.of(world.shape, name, source.step, source.parameters);
    if (isLost) return { stdout: '', stderr: '', staysPending: true };
    await world.clock.after(seconds);
  }
  const node = world.machine(instanceId);
  if (!node) return { stdout: '', stderr: `${instanceId} is not running` };
  if (!source || source.parameters[ssmName('DRY_RUN')]) return { exitCode: 0, stdout: '', stderr: '' };
  const ofHook = world.hooks.run(source, node.name);
  if (ofHook) return ofHook;
  const sent = Object.fromEntries(
    Object.keys(PARAMETERS).map((name) => [name, source.parameters[ssmName(name)] ?? '']),
  );
  const given = decryptParameters(node, sent as Parameters);
  if (!given) return { exitCode: WRONG_KEY, stdout: '', stderr: '' };
  const name = source.step.replaceAll('_', '-') as Operation;
  const { CALLER_KEY } = given;
  return perform(world, node, name, given).then(
    (result) => {
      const text = typeof result === 'string' ? result : JSON.stringify(result);
      const isSecret = CALLER_KEY && (CONFIDENTIAL.includes(name) || /"log":"[^"]/.test(text));
      return { exitCode: 0, stdout: isSecret ? encryptAnswer(node, CALLER_KEY, text) : text, stderr: '' };
    },
    (error) => {
      if (error instanceof Deferred) return { exitCode: DEFERRED, stdout: '', stderr: messageOf(error) };
      if (!CALLER_KEY) return { exitCode: 1, stdout: '', stderr: messageOf(error) };
      const stdout = encryptAnswer(node, CALLER_KEY, messageOf(error));
      return { exitCode: 1, stdout, stderr: 'The error is encrypted.' };
    },
  );
}
