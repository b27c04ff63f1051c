import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'vitest';
import type { World } from '../../local/simulator/world.ts';
import { named } from './rig.ts';

export const DO_NOT_DISRUPT = { 'karpenter.sh/do-not-disrupt': 'true' };

export function addPod(
  world: World,
  node: string,
  kind: string,
  name: string,
  spec: Partial<V1Pod['spec']>,
  annotations = {},
) {
  const ownerReferences = [{ apiVersion: '', uid: '', kind, name, controller: true }];
  const object = { metadata: { name: `${name}-0`, ownerReferences, annotations }, spec: { containers: [], ...spec } };
  const { pods } = world.workload.others;
  pods.push({ machine: named(world, node), object });
  return pods.at(-1) ?? expect.unreachable();
}

/** A Job's pod on w1 that a drain has to wait for. */
export const addJob = (world: World) =>
  addPod(world, 'w1', 'Job', 'report', { restartPolicy: 'Never' }, DO_NOT_DISRUPT);
