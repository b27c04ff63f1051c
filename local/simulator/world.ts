import { CLUSTER_TAG } from '../../core/api/tags.ts';
import { COMPONENTS, type Component, KUBERNETES_COMPONENTS } from '../../core/kubeadm/components.ts';
import { Cloud, type Hardware } from '../cloud/cloud.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import { ApiObjects } from './api-objects.ts';
import { Balancer } from './balancer.ts';
import type { ClusterState } from './cluster-state.ts';
import { DaemonSet } from './daemon-sets.ts';
import { Delivery } from './delivery.ts';
import { Etcd } from './etcd.ts';
import { keepForwarding } from './forwarding.ts';
import { HookCalls } from './hooks.ts';
import { Invariants } from './invariants.ts';
import { KubeProxy } from './kube-proxy.ts';
import { clusterConfiguration, configOf, etcdFlags, renderManifests } from './kubeadm.ts';
import { Machine } from './machine.ts';
import { runWatchdog } from './manifests.ts';
import { Pullers } from './pullers.ts';
import { AMIS, FROM, PATCHED_AMI, resourcesOf, SECONDS, type Shape } from './shape.ts';
import { Throttle } from './throttle.ts';
import { Workload } from './workload.ts';

export const SECONDS_BETWEEN_HEALTH_CHECKS = 5;

/** For a cluster that shares its cloud with other clusters. The creator of the cloud must call `reconcile` on it. */
interface SharedCloud {
  name: string;
  cloud: Cloud;
  /** The cluster's machines are numbered after this number. */
  serial: number;
}

/** One simulated cluster and its AWS resources. */
export class World implements ClusterState {
  readonly machines: Machine[] = [];

  readonly etcd: Etcd;
  readonly workload: Workload;
  readonly cloud: Cloud;
  readonly resources: ReturnType<typeof resourcesOf>;
  readonly throttle: Throttle;
  readonly seconds: typeof SECONDS;
  readonly daemonSets = new Map<Component, DaemonSet>();
  readonly pullers = new Pullers(this);
  readonly proxies = new KubeProxy(this);
  readonly balancer = new Balancer(this);
  readonly invariants = new Invariants(this);
  readonly hooks = new HookCalls(this);
  readonly apiObjects: ApiObjects;
  readonly rolledOutAt = { 'kube-proxy': 0, coredns: 0, configuration: 0 };
  /** The number of the last write that etcd acknowledged to the simulated client. */
  acknowledged = 0;
  hasEnded = false;
  readonly delivery = new Delivery();

  constructor(
    readonly clock: VirtualClock,
    public shape: Shape,
    private readonly shared?: SharedCloud,
  ) {
    this.resources = resourcesOf(shared?.name);
    const { cluster, groups, targetGroup } = this.resources;
    const { from = FROM, workersAt = from, externalEtcd } = shape;
    this.seconds = { ...SECONDS, ...shape.seconds };
    this.throttle = new Throttle(clock);
    const existingNode = (isControlPlane: boolean) =>
      this.register(this.addMachine(isControlPlane, isControlPlane ? from : workersAt), this.machines.length * 1000);
    const controlPlane = Array.from({ length: shape.controlPlanes }, () => existingNode(true));
    const workers = Array.from({ length: shape.workers }, () => existingNode(false));
    this.apiObjects = new ApiObjects(from, clusterConfiguration(shape));
    this.etcd = externalEtcd
      ? new Etcd([], externalEtcd.version)
      : new Etcd(controlPlane, configOf('', '', this.objects.configuration).etcd ?? '');
    this.workload = new Workload(this, workers);
    this.startControlPlane();

    this.cloud = shared?.cloud ?? new Cloud(this.hardware(), () => clock.now());
    this.cloud.admits = this.throttle.admits;
    const { registering, draining } = shape.balancer ?? this.cloud.delays;
    Object.assign(this.cloud.delays, { registering, draining });
    const createGroup = (name: string, machines: Machine[], targetGroups: string[]) => {
      const instances = machines.map(({ id, address }) => ({ id, address, launchedAt: new Date(0).toISOString() }));
      const imageId = AMIS[name === groups.controlPlane ? from : workersAt];
      this.cloud.createGroup({ name, instances, targetGroups, imageId, tags: { [CLUSTER_TAG]: cluster } });
    };
    createGroup(groups.controlPlane, this.controlPlane, [targetGroup]);
    createGroup(groups.workers, shape.unpooled ? [] : workers, []);
    if (shape.unpooled) createGroup(`${cluster}-others`, workers, []);
    // This is the worst case: Auto Scaling replaces a node whose API server is stopped, unless replank prevents it.
    this.cloud.group(groups.controlPlane).healthCheckType = 'ELB';

    void this.tickEverySecond();
  }

  get objects() {
    return this.apiObjects.summary;
  }

  /** The nodes that are voting etcd members or, with an external etcd, all control-plane machines. */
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

  /** Ends an instance without a drain, as a Spot interruption or a hardware failure does. replank is not to blame. */
  lose(machine: Machine) {
    machine.running = false;
    this.invariants.allowDisruption();
    this.cloud.lose(this.cloud.instance(machine.id));
  }

  end() {
    this.hasEnded = true;
  }

  /** Starts the components on the first control-plane nodes, as static pods or as DaemonSets. */
  private startControlPlane() {
    const { controlPlane, shape, objects, etcd, daemonSets } = this;
    for (const node of controlPlane) {
      const config = configOf(node.name, node.address, objects.configuration);
      if (shape.plainEtcd) {
        config.flags = etcdFlags(config, 'http');
        node.etcdAuthority = node.etcdCertificatesBy = undefined;
        etcd.listedPlain.add(node);
      }
      const manifests = renderManifests(config);
      for (const { image } of Object.values(manifests)) node.pull(image);
      for (const component of COMPONENTS) {
        const isStatic = component === 'etcd' ? !shape.externalEtcd : !shape.selfHosted;
        if (isStatic) node.place(component, manifests[component], 0);
      }
      // The DaemonSets are created with the last node, when every node has the images.
      for (const component of shape.selfHosted && node === controlPlane.at(-1) ? KUBERNETES_COMPONENTS : [])
        daemonSets.set(component, new DaemonSet(this, component, manifests[component], node.address));
    }
  }

  private async tickEverySecond() {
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
        runWatchdog(node, this.clock.now());
        keepForwarding(this, node);
      }
      if (!this.shared && second % SECONDS_BETWEEN_HEALTH_CHECKS === 0) await this.cloud.reconcile();
      this.invariants.check();
      await this.clock.after(1);
    }
  }

  private addMachine(isControlPlane: boolean, kubelet: string) {
    const serial = (this.shared?.serial ?? 0) + this.machines.length + 1;
    const name = `${isControlPlane ? 'cp' : 'w'}${this.machines.filter((each) => each.isControlPlane === isControlPlane).length + 1}`;
    const address = `198.18.${serial >> 8}.${serial & 255}`;
    const machine = new Machine(this, name, `i-${String(serial).padStart(17, '0')}`, address, isControlPlane, kubelet);
    this.machines.push(machine);
    return machine;
  }

  /** A new machine gets its kubelet's configuration from the cluster, and registers its Node. */
  join(machine: Machine) {
    machine.configureKubelet(this.apiObjects.kubeletConfiguration);
    this.register(machine);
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
      images: [...Object.values(AMIS), PATCHED_AMI],
      launch: (imageId, group) => {
        const { boot, join } = this.seconds;
        const [release = FROM] = Object.entries(AMIS).find(([, ami]) => ami === imageId) ?? [];
        const isControlPlane = group === this.resources.groups.controlPlane;
        const machine = this.addMachine(isControlPlane, this.shape.wrongAmi ? FROM : release);
        const joinsByItself = !isControlPlane && !this.shape.noUserData;
        void this.clock.after(boot + join).then(() => joinsByItself && machine.running && this.join(machine));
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
        this.controlPlane.some((node) => node.address === address && this.balancer.considersHealthy(node)),
    };
  }
}
