import { CLUSTER_TAG } from '../../core/api/tags.ts';
import type { Component } from '../../core/kubeadm/components.ts';
import { Cloud, type Hardware } from '../cloud/cloud.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import { ApiObjects } from './api-objects.ts';
import { Balancer } from './balancer.ts';
import type { DaemonSet } from './daemon-sets.ts';
import { Etcd } from './etcd.ts';
import { foundControlPlane } from './founding.ts';
import { Pullers } from './images.ts';
import { Invariants } from './invariants.ts';
import { clusterConfiguration, configOf } from './kubeadm.ts';
import { Machine } from './machine.ts';
import { watchOver } from './manifests.ts';
import { Proxies } from './proxies.ts';
import { AMIS, FROM, resourcesOf, SECONDS, type Shape } from './shape.ts';
import { Throttle } from './throttle.ts';
import { Workload } from './workload.ts';

export const SECONDS_BETWEEN_HEALTH_CHECKS = 5;

/** A cluster's place in a cloud that others share, and that its maker keeps reconciling. */
interface Tenancy {
  name: string;
  cloud: Cloud;
  /** Its machines are numbered from here on. */
  serial: number;
}

/** One simulated cluster, with the cloud under it. */
export class World {
  readonly machines: Machine[] = [];

  readonly etcd: Etcd;
  readonly workload: Workload;
  readonly cloud: Cloud;
  readonly resources: ReturnType<typeof resourcesOf>;
  readonly throttle: Throttle;
  readonly seconds: typeof SECONDS;
  readonly daemonSets = new Map<Component, DaemonSet>();
  readonly pullers = new Pullers(this);
  readonly proxies = new Proxies(this);
  readonly balancer = new Balancer(this);
  readonly invariants = new Invariants(this);
  readonly apiObjects: ApiObjects;
  readonly rolledOutAt = { 'kube-proxy': 0, coredns: 0, configuration: 0 };
  /** The last write that the client was told had been stored. */
  acknowledged = 0;
  hasEnded = false;
  commandsSent = 0;

  constructor(
    readonly clock: VirtualClock,
    public shape: Shape,
    private readonly tenancy?: Tenancy,
  ) {
    this.resources = resourcesOf(tenancy?.name);
    const { cluster, groups, targetGroup } = this.resources;
    const { from = FROM, workersAt = from, externalEtcd } = shape;
    this.seconds = { ...SECONDS, ...shape.seconds };
    this.throttle = new Throttle(clock);
    const veteran = (isControlPlane: boolean) =>
      this.register(this.addMachine(isControlPlane, isControlPlane ? from : workersAt), this.machines.length * 1000);
    const controlPlane = Array.from({ length: shape.controlPlanes }, () => veteran(true));
    const workers = Array.from({ length: shape.workers }, () => veteran(false));
    this.apiObjects = new ApiObjects(from, clusterConfiguration(shape));
    this.etcd = externalEtcd
      ? new Etcd([], externalEtcd.version)
      : new Etcd(controlPlane, configOf('', '', this.objects.configuration).etcd ?? '');
    this.workload = new Workload(this, workers);
    foundControlPlane(this);

    this.cloud = tenancy?.cloud ?? new Cloud(this.hardware(), () => clock.now());
    this.cloud.admits = this.throttle.admits;
    const { registering, draining } = shape.balancer ?? this.cloud.delays;
    Object.assign(this.cloud.delays, { registering, draining });
    const group = (name: string, members: Machine[], targetGroups: string[]) => {
      const instances = members.map(({ id, address }) => ({ id, address, launchedAt: new Date(0).toISOString() }));
      this.cloud.createGroup({
        name,
        instances,
        targetGroups,
        imageId: AMIS[name === groups.controlPlane ? from : workersAt],
        tags: { [CLUSTER_TAG]: cluster },
      });
    };
    group(groups.controlPlane, this.controlPlane, [targetGroup]);
    group(groups.workers, shape.unpooled ? [] : workers, []);
    if (shape.unpooled) group(`${cluster}-others`, workers, []);
    // The least forgiving setting: a node whose API server is stopped gets replaced, unless replank prevents it.
    this.cloud.group(groups.controlPlane).healthCheckType = 'ELB';

    void this.live();
  }

  get objects() {
    return this.apiObjects.summary;
  }

  /** The nodes whose etcd member votes, or all that were made for it where etcd is external. */
  get controlPlane() {
    return this.shape.externalEtcd ? this.machines.filter((each) => each.isControlPlane) : this.etcd.members;
  }

  /** Whether a request through the load balancer would be answered. */
  get isServing() {
    return this.controlPlane.some((node) => node.isHealthy('kube-apiserver') && this.isBalanced(node));
  }

  isBalanced({ id }: Machine) {
    return this.cloud.targets.get(this.resources.targetGroup)?.has(id) ?? false;
  }

  machine(id: string) {
    return this.machines.find((machine) => machine.id === id && machine.running);
  }

  /** As a Spot interruption or a failure of the hardware does: with no drain, and through no fault of replank's. */
  lose(machine: Machine) {
    machine.running = false;
    this.invariants.excuse();
    this.cloud.lose(this.cloud.instance(machine.id));
  }

  end() {
    this.hasEnded = true;
  }

  private async live() {
    for (let second = 1; !this.hasEnded; second++) {
      this.etcd.tick();
      this.workload.tick();
      this.pullers.tick();
      this.proxies.tick();
      this.balancer.tick(second);
      for (const set of this.daemonSets.values()) set.tick();
      if (this.isServing) this.acknowledged = ++this.etcd.writes;
      for (const node of this.controlPlane) {
        node.publishMirrors();
        watchOver(node, this.clock.now());
      }
      if (!this.tenancy && second % SECONDS_BETWEEN_HEALTH_CHECKS === 0) await this.cloud.reconcile();
      this.invariants.check();
      await this.clock.after(1);
    }
  }

  private addMachine(isControlPlane: boolean, kubelet: string) {
    const serial = (this.tenancy?.serial ?? 0) + this.machines.length + 1;
    const name = `${isControlPlane ? 'cp' : 'w'}${this.machines.filter((each) => each.isControlPlane === isControlPlane).length + 1}`;
    const address = `198.18.${serial >> 8}.${serial & 255}`;
    const machine = new Machine(this, name, `i-${String(serial).padStart(17, '0')}`, address, isControlPlane, kubelet);
    this.machines.push(machine);
    return machine;
  }

  register(machine: Machine, at = this.clock.now()) {
    const createdAt = new Date(at).toISOString();
    machine.node = {
      uid: crypto.randomUUID(),
      createdAt,
      resourceVersion: 1,
      annotations: {},
      labels: machine.isControlPlane ? { 'node-role.kubernetes.io/control-plane': '' } : {},
      taints: [],
      unschedulable: false,
    };
    return machine;
  }

  hardware(): Hardware {
    return {
      images: Object.values(AMIS),
      launch: (imageId, group) => {
        const { boot, join } = this.seconds;
        const [release = FROM] = Object.entries(AMIS).find(([, ami]) => ami === imageId) ?? [];
        const machine = this.addMachine(
          group === this.resources.groups.controlPlane,
          this.shape.wrongAmi ? FROM : release,
        );
        const joinsByItself = !machine.isControlPlane && !this.shape.noUserData;
        void this.clock.after(boot + join).then(() => joinsByItself && machine.running && this.register(machine));
        return { id: machine.id, address: machine.address, booted: this.clock.after(boot) };
      },
      terminate: async (id) => {
        const machine = this.machine(id);
        if (!machine) return;
        this.invariants.beforeTerminate(machine);
        machine.running = false;
        await this.clock.after(this.seconds.shutdown);
      },
      isRunning: async (id) => this.machine(id) !== undefined,
      route: async () => {},
      passesHealthCheck: async (address) =>
        this.controlPlane.some((node) => node.address === address && this.balancer.takesForHealthy(node)),
    };
  }
}
