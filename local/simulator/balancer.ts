import type { Machine } from './machine.ts';
import type { World } from './world.ts';

/** How slow a load balancer is, in seconds. `threshold` health checks in a row change its mind about a target. */
export interface BalancerPace {
  registering: number;
  draining: number;
  interval: number;
  threshold: number;
}

/**
 * A Network Load Balancer with its default deregistration delay, and checks quicker than the default ones. AWS says
 * only that registering takes "a few minutes".
 */
export const NLB: BalancerPace = { registering: 180, draining: 300, interval: 10, threshold: 2 };

/** What the load balancer believes of each API server. With no pace of its own, it knows the truth at once. */
export class Balancer {
  /** For how long it has sent new connections to an API server that was down. */
  misroutedSeconds = 0;
  private readonly beliefs = new Map<Machine, { healthy: boolean; contradicted: number }>();

  constructor(private readonly world: World) {}

  takesForHealthy(node: Machine) {
    return this.beliefs.get(node)?.healthy ?? node.isHealthy('kube-apiserver');
  }

  tick(second: number) {
    const { controlPlane, shape } = this.world;
    if (!shape.balancer) return;
    const { interval, threshold } = shape.balancer;
    for (const node of second % interval === 0 ? controlPlane : []) {
      const healthy = node.isHealthy('kube-apiserver');
      const belief = this.beliefs.get(node) ?? { healthy, contradicted: 0 };
      const contradicted = belief.healthy === healthy ? 0 : belief.contradicted + 1;
      this.beliefs.set(node, contradicted < threshold ? { ...belief, contradicted } : { healthy, contradicted: 0 });
    }
    const isMisrouted = (node: Machine) =>
      this.world.isBalanced(node) && this.takesForHealthy(node) && !node.isHealthy('kube-apiserver');
    if (controlPlane.some(isMisrouted)) this.misroutedSeconds++;
  }
}
