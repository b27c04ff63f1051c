/** kube-proxy's DaemonSet. As in a real cluster, its rollout stalls while a dead node's pod uses up maxUnavailable. */

import type { ClusterState } from './cluster-state.ts';
import type { Machine } from './machine.ts';

const labelsOf = (generation: number) => ({
  'pod-template-generation': String(generation),
  'controller-revision-hash': `hash-${generation}`,
});

export class KubeProxy {
  generation = 1;
  /** The nodes whose pod is from an older template, with that template's generation. */
  private readonly old = new Map<Machine, number>();
  /** The time at which the replacement for each evicted pod becomes ready. */
  private readonly readyAt = new Map<Machine, number>();

  constructor(private readonly world: ClusterState) {}

  private get nodes() {
    return this.world.machines.filter(({ node }) => node);
  }

  private isReady = (machine: Machine) => machine.isReady && (this.readyAt.get(machine) ?? 0) <= this.world.clock.now();

  changeTemplate() {
    for (const machine of this.nodes) if (!this.old.has(machine)) this.old.set(machine, this.generation);
    this.generation++;
  }

  tick() {
    const { clock, rolledOutAt } = this.world;
    if (this.old.size > 0 && clock.now() >= rolledOutAt['kube-proxy'] && this.nodes.every(this.isReady))
      this.old.clear();
  }

  evict(name: string) {
    const machine = this.nodes.find((each) => name === `kube-proxy-${each.name}`);
    if (machine && this.old.delete(machine))
      this.readyAt.set(machine, this.world.clock.now() + this.world.seconds.podStart * 1000);
    return machine !== undefined;
  }

  get counts() {
    const { nodes } = this;
    const updated = nodes.filter((machine) => !this.old.has(machine)).length;
    return { wanted: nodes.length, updated, available: nodes.filter(this.isReady).length };
  }

  podOn = (machine: Machine) => ({
    metadata: {
      name: `kube-proxy-${machine.name}`,
      namespace: 'kube-system',
      labels: labelsOf(this.old.get(machine) ?? this.generation),
      ownerReferences: [{ kind: 'DaemonSet', name: 'kube-proxy', controller: true }],
    },
    spec: { nodeName: machine.name },
    status: { conditions: [{ type: 'Ready', status: this.isReady(machine) ? 'True' : 'False' }] },
  });

  get pods() {
    return this.nodes.map(this.podOn);
  }
}
