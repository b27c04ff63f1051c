import type { Machine } from './machine.ts';
import type { World } from './world.ts';

const STARTUP_SECONDS = 4;
const SHUTDOWN_SECONDS = 2;

interface Pod {
  name: string;
  machine?: Machine;
  readyAt: number;
  goneAt?: number;
}

/** One Deployment under a disruption budget, with its controller and the scheduler. */
export class Workload {
  pods: Pod[];
  readonly minAvailable: number;
  private created = 0;

  constructor(
    private readonly world: World,
    workers: Machine[],
  ) {
    this.pods = [...workers, ...workers].map((machine) => ({ name: `web-${this.created++}`, machine, readyAt: 0 }));
    this.minAvailable = this.pods.length - (world.shape.strictBudget ? 0 : 1);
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
    pod.goneAt = this.world.clock.now() + SHUTDOWN_SECONDS * 1000;
    this.pods.push({ name: `web-${this.created++}`, readyAt: 0 });
    return true;
  }

  tick() {
    const now = this.world.clock.now();
    this.pods = this.pods.filter(({ goneAt = Number.POSITIVE_INFINITY }) => goneAt > now);
    for (const pod of this.pods.filter(({ machine }) => !machine)) {
      const free = this.world.machines.filter(
        (each) => !each.isControlPlane && each.isReady && !each.node?.unschedulable,
      );
      pod.machine = free.toSorted((a, b) => this.on(a).length - this.on(b).length)[0];
      pod.readyAt = now + STARTUP_SECONDS * 1000;
    }
  }
}
