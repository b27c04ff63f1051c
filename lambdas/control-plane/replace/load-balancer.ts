/** Registers and deregisters a new control-plane node in the API's target groups. */
import { isIP } from 'node:net';
import { uniq, uniqWith } from 'es-toolkit';
import { NotYet } from '../../../core/run/errors.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import type { Instance } from '../../clients/ec2/instances.ts';
import {
  deregisterAll,
  findTargetsInUse,
  isSameTarget,
  register,
  targetsOf,
} from '../../clients/load-balancing/targets.ts';
import type { NodesContext } from '../../nodes/context.ts';
import { isTerminatingOrGone } from '../../nodes/terminating.ts';

/** Targets for an instance in the same target groups, and on the same ports, as an existing node. */
const targetsLike = ({ controlPlane }: ControlPlaneNode, { id, address = '' }: Pick<Instance, 'id' | 'address'>) =>
  controlPlane.targets.map((target) => ({ ...target, id: isIP(target.id) ? address : id }));

/** Registers the new node, and returns its targets once they are all healthy. */
export async function joinBalancers(name: string, instance: Instance, model: ControlPlaneNode) {
  const targets = targetsLike(model, instance);
  for (const target of targets) {
    await register(target);
    const state = (await targetsOf(target.group)).find((each) => isSameTarget(each, target))?.state ?? 'unused';
    if (state !== 'healthy') throw new NotYet(`expected ${name} to be healthy in ${target.group}, and saw ${state}`);
  }
  return targets;
}

/** Does not wait for connections to drain. `address` is the stored one, because a terminated instance shows none. */
export async function leaveBalancers({ records, group }: NodesContext, instance: Instance, address: string) {
  const controlPlane = await records.controlPlane();
  const targetGroups = uniq(controlPlane.flatMap((node) => node.controlPlane.targets.map((target) => target.group)));
  const shown = await findTargetsInUse(targetGroups, [instance.id, address]);
  // Once the instance is terminating, its address may belong to another instance.
  const models = isTerminatingOrGone(instance, group) ? [] : controlPlane;
  const possible = models.flatMap((model) => targetsLike(model, { id: instance.id, address }));
  await deregisterAll(shown, uniqWith(possible, isSameTarget));
}
