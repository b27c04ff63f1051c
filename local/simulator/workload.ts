import { minBy } from 'es-toolkit';
import type { ClusterState } from './cluster-state.ts';
import type { Machine } from './machine.ts';
import { OtherWorkloads } from './other-workloads.ts';

interface Pod {
  name: string;
  machine?: Machine;
  readyAt: number;
  evictedAt?: number;
  goneAt?: number;
}

/** One Deployment with a PodDisruptionBudget, including the work of its controller and of the scheduler. */
export class Workload {
  pods: Pod[];
  readonly replicas: number;
  readonly minAvailable: number;
  readonly others = new OtherWorkloads();
  evictions = 0;
  private created = 0;

  constructor(
    private readonly world: ClusterState,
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

  /** Returns false if the PodDisruptionBudget forbids the eviction. */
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

  /** The scheduler picks the node with the fewest pods, and a tainted node only if there is no other. */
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
      pod.machine = minBy(free, (each) => costs.get(each) ?? 0);
      pod.readyAt = now + seconds.podStart * 1000;
      load(pod.machine);
    }
  }
}
