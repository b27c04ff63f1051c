import type { ClusterState } from './cluster-state.ts';
import { answering } from './forwarding.ts';
import type { Machine } from './machine.ts';
import type { BalancerTiming } from './shape.ts';

/**
 * A Network Load Balancer with the default deregistration delay, and faster health checks than the default. AWS says
 * only that registering a target takes "a few minutes".
 */
export const NLB: BalancerTiming = { registering: 180, draining: 300, interval: 10, threshold: 2 };

/** The load balancer's view of each API server's health. Without `shape.balancer`, the view is never out of date. */
export class Balancer {
  /** The total time for which the load balancer has sent new connections to an API server that was down. */
  misroutedSeconds = 0;
  private readonly targets = new Map<Machine, { healthy: boolean; contraryChecks: number }>();

  constructor(private readonly world: ClusterState) {}

  private answers(node: Machine) {
    return answering(this.world, node) !== undefined;
  }

  considersHealthy(node: Machine) {
    return this.targets.get(node)?.healthy ?? this.answers(node);
  }

  tick(second: number) {
    const { controlPlane, shape } = this.world;
    if (!shape.balancer) return;
    const { interval, threshold } = shape.balancer;
    for (const node of second % interval === 0 ? controlPlane : []) {
      const healthy = this.answers(node);
      const target = this.targets.get(node) ?? { healthy, contraryChecks: 0 };
      target.contraryChecks = target.healthy === healthy ? 0 : target.contraryChecks + 1;
      this.targets.set(node, target.contraryChecks < threshold ? target : { healthy, contraryChecks: 0 });
    }
    const isMisrouted = (node: Machine) =>
      this.world.isBalanced(node) && this.considersHealthy(node) && !this.answers(node);
    if (controlPlane.some(isMisrouted)) this.misroutedSeconds++;
  }
}
