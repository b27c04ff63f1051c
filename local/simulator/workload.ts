import type { Machine } from './machine.ts';
import { OtherWorkloads } from './other-workloads.ts';
import type { World } from './world.ts';

interface Pod {
  name: string;
  machine?: Machine;
  readyAt: number;
  evictedAt?: number;
  goneAt?: number;
}

/** One Deployment under a disruption budget, with its controller and the scheduler. */
export class Workload {
  pods: Pod[];
  readonly replicas: number;
  readonly minAvailable: number;
  readonly others = new OtherWorkloads();
  evictions = 0;
  private created = 0;

  constructor(
    private readonly world: World,
    workers: Machine[],
  ) {
    const { strictBudget, spareReplicas = 1 } = world.shape;
    this.pods = [...workers, ...workers].map((machine) => ({ name: `web-${this.created++}`, machine, readyAt: 0 }));
    this.replicas = this.pods.length;
    this.minAvailable = this.replicas - (strictBudget ? 0 : spareReplicas);
  }

  private isAvailable = ({ machine, readyAt, goneAt }: Pod) =>
    machine?.isReady && !goneAt && readyAt <= this.world.clock.now();

  get available() {
    return this.pods.filter(this.isAvailable).length;
  }

  on(machine: Machine) {
    return this.pods.filter((pod) => pod.machine === machine);
  }

  /** Returns false if the budget forbids it. */
  evict(pod: Pod) {
    if (pod.goneAt) return true;
    if (this.isAvailable(pod) && this.available <= this.minAvailable) return false;
    const { clock, seconds } = this.world;
    pod.evictedAt = clock.now();
    pod.goneAt = clock.now() + seconds.podStop * 1000;
    if (pod.machine && seconds.detach > 0) pod.machine.detachesAt = pod.goneAt + seconds.detach * 1000;
    this.evictions++;
    return true;
  }

  /** The scheduler takes the emptiest node, and one with a soft taint only if there is no other. */
  tick() {
    const { clock, machines, seconds } = this.world;
    const now = clock.now();
    this.pods = this.pods.filter(
      ({ machine, goneAt = Number.POSITIVE_INFINITY }) => goneAt > now && machine?.running !== false,
    );
    for (let count = this.pods.filter(({ goneAt }) => !goneAt).length; count < this.replicas; count++) {
      this.pods.push({ name: `web-${this.created++}`, readyAt: 0 });
    }
    const pending = this.pods.filter(({ machine }) => !machine);
    if (pending.length === 0) return;
    const free = machines.filter((each) => !each.isControlPlane && each.isReady && !each.node?.unschedulable);
    const costs = new Map(free.map((each) => [each, each.node?.taints.length ? this.replicas : 0]));
    const load = (machine?: Machine) =>
      machine && costs.has(machine) && costs.set(machine, (costs.get(machine) ?? 0) + 1);
    for (const { machine } of this.pods) load(machine);
    for (const pod of pending) {
      pod.machine = free.reduce<Machine | undefined>(
        (best, each) => (best && (costs.get(best) ?? 0) <= (costs.get(each) ?? 0) ? best : each),
        undefined,
      );
      pod.readyAt = now + seconds.podStart * 1000;
      load(pod.machine);
    }
  }
}
