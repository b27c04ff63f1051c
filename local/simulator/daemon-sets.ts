/** The DaemonSets of a self-hosted control plane: their controller, and what each kubelet does with their pods. */
import { CONTROLLERS, type Component } from '../../core/kubeadm/components.ts';
import { readManifest } from '../../core/kubeadm/manifest.ts';
import { asSelfHosted, asTemplate, daemonSetOf } from '../../core/kubeadm/self-hosting.ts';
import type { ClusterState } from './cluster-state.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';

const MIN_READY_SECONDS = 5;
const SECONDS_PER_RESTART = 10;

/** A pod as the API shows it, which is the state that its kubelet last reported. */
interface Pod {
  template: StaticPod;
  createdAt: number;
  isDeleted?: boolean;
  readySince?: number;
  restarts: number;
}

export class DaemonSet {
  private template: StaticPod;
  private generation = 1;
  private status = { observedGeneration: 1, updatedNumberScheduled: 0, numberAvailable: 0 };
  private readonly pods = new Map<Machine, Pod>();

  /** `rendered` is kubeadm's static pod for the node at `address`. */
  constructor(
    private readonly world: ClusterState,
    private readonly component: Component,
    rendered: StaticPod,
    address: string,
  ) {
    const manifest = readManifest(rendered.text);
    const live = readManifest(JSON.stringify({ ...manifest.pod, metadata: { labels: { 'k8s-app': this.name } } }));
    this.template = { ...rendered, text: asTemplate(asSelfHosted(manifest, live, address)) };
    for (const node of world.controlPlane) {
      this.pods.set(node, { template: this.template, createdAt: 0, readySince: 0, restarts: 0 });
      node.daemonSetPods.set(component, node.start(component, this.template, 0));
    }
  }

  get name() {
    return daemonSetOf(this.component);
  }

  setTemplate(text: string) {
    if (text === this.template.text) return;
    this.template = { text, image: readManifest(text).image };
    this.generation++;
  }

  tick() {
    const { controlPlane } = this.world;
    if (CONTROLLERS.every((each) => controlPlane.some((node) => node.isHealthy(each)))) this.control();
    for (const [node, pod] of this.pods) if (node.isConnected) this.sync(node, pod);
  }

  /** A RollingUpdate with maxUnavailable 1. An old pod that is not ready is replaced without waiting for other pods. */
  private control() {
    const { controlPlane, clock } = this.world;
    for (const node of controlPlane.filter((each) => !this.pods.has(each)))
      this.pods.set(node, { template: this.template, createdAt: clock.now(), restarts: 0 });
    const pods = [...this.pods.values()];
    const isAvailable = ({ readySince, isDeleted }: Pod) =>
      !isDeleted && readySince !== undefined && clock.now() - readySince >= MIN_READY_SECONDS * 1000;
    const old = pods.filter(({ template }) => template.text !== this.template.text);
    for (const pod of old) pod.isDeleted ||= pod.readySince === undefined || pods.every(isAvailable);
    this.status = {
      observedGeneration: this.generation,
      updatedNumberScheduled: pods.filter((pod) => !pod.isDeleted && !old.includes(pod)).length,
      numberAvailable: pods.filter(isAvailable).length,
    };
  }

  private sync(node: Machine, pod: Pod) {
    const { component, world } = this;
    const now = world.clock.now();
    const hasTemporaryPod = node.pods.has(component);
    if (pod.isDeleted) {
      if (!hasTemporaryPod) node.stop(component);
      node.daemonSetPods.delete(component);
      this.pods.delete(node);
      return;
    }
    const program = node.daemonSetPods.get(component) ?? node.start(component, pod.template, now);
    node.daemonSetPods.set(component, program);
    pod.readySince = !hasTemporaryPod && node.isHealthy(component) ? (pod.readySince ?? now) : undefined;
    if (hasTemporaryPod || program.exits) pod.restarts += 1 / SECONDS_PER_RESTART;
  }

  get object() {
    return {
      metadata: { name: this.name, generation: this.generation },
      spec: { template: JSON.parse(this.template.text) },
      status: { ...this.status, desiredNumberScheduled: this.world.controlPlane.length },
    };
  }

  get podObjects() {
    return [...this.pods].map(([node, { createdAt, readySince, restarts }]) => ({
      metadata: {
        name: `${this.name}-${node.name}`,
        namespace: 'kube-system',
        creationTimestamp: new Date(createdAt),
        ownerReferences: [{ kind: 'DaemonSet', name: this.name, controller: true }],
      },
      spec: { nodeName: node.name },
      status: {
        conditions: [{ type: 'Ready', status: readySince === undefined ? 'False' : 'True' }],
        containerStatuses: [{ restartCount: Math.floor(restarts) }],
      },
    }));
  }
}
