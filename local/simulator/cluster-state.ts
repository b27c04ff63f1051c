import type { ObjectGroup } from '../../core/kubeadm/components.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import type { Machine } from './machine.ts';
import type { SECONDS, Shape } from './shape.ts';

/** What the parts that `World` is built from may read of it. They import this file, and never world.ts. */
export interface ClusterState {
  readonly clock: VirtualClock;
  readonly shape: Shape;
  readonly seconds: typeof SECONDS;
  readonly machines: Machine[];
  readonly controlPlane: Machine[];
  /** The time at which the last change to each add-on has finished rolling out. */
  readonly rolledOutAt: Record<ObjectGroup, number>;
  /** Whether the machine is registered in the load balancer's target group. */
  isBalanced(machine: Machine): boolean;
}
