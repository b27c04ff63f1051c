import type { KeyObject } from 'node:crypto';
import { COMPONENTS, type Component } from '../../core/kubeadm/components.ts';
import type { Mirror } from '../../core/policy/component-status.ts';
import { minorsBetween, tagOf } from '../../core/policy/version.ts';
import { ExchangeKey } from '../../ssm/encryption.ts';
import type { Config, StaticPod } from './kubeadm.ts';
import { KUBELET_CONFIGURATION } from './kubeadm.ts';
import { type Program, schemeOf, startProgram } from './program.ts';
import { REGISTRY } from './shape.ts';
import type { World } from './world.ts';

/** From a manifest's placing until its component is healthy, about as in the lab. */
const STARTUP_SECONDS = { etcd: 2, 'kube-apiserver': 6, 'kube-controller-manager': 3, 'kube-scheduler': 3 };
const CRASH_LOOP_SECONDS = 3;
/** How long a kubelet leaves its API server alone after losing it, unless it is restarted. */
const BACK_OFF_SECONDS = 110;

export interface NodeObject {
  uid: string;
  createdAt: string;
  resourceVersion: number;
  annotations: Record<string, string>;
  labels: Record<string, string>;
  taints: { key: string; effect: string }[];
  unschedulable: boolean;
}

/** An instance: its kubelet, its static pods, and what replank keeps on it. */
export class Machine {
  running = true;
  /** It joined the control plane during the run, and its kubelet talks only to its own API server. */
  isNewcomer = false;
  /** Set while the cluster has a Node for it. */
  node?: NodeObject;
  /** False once kubeadm has reset it. */
  kubeletRuns = true;
  readonly pods = new Map<Component, Program>();
  /** The DaemonSets' pods that its kubelet has heard of. One runs only while no static pod has its port. */
  readonly hosted = new Map<Component, Program>();
  readonly mirrors = new Map<Component, Mirror>();
  private backsOffUntil = 0;

  /** Images that the kubelet has collected. It has any other that the runtime can pull. */
  readonly collected = new Set<string>();
  private readonly pulled = new Set<string>();
  /** Its etcd member's data cannot be read. */
  hasBadData = false;
  /** The authority for etcd that it has, and the one that issued its own certificates. */
  etcdAuthority?: string = 'founders';
  etcdCertificatesBy?: string = 'founders';

  /** Until when a volume of a pod that has left is attached. */
  detachesAt = 0;

  fence = 0;
  hasFullDisk = false;
  secondsAhead = 0;
  /** The settings in its kubelet's config.yaml. */
  kubeletConfiguration = KUBELET_CONFIGURATION;
  key = new ExchangeKey();
  readonly answers = new Map<string, Buffer>();
  readonly results = new Map<string, object | string>();
  /** The manifest that replank last placed for each component, or undefined where it took one away. */
  readonly left = new Map<Component, string | undefined>();
  readonly staging = new Map<string, Config>();
  /** By folder and name. */
  readonly backups = new Map<string, StaticPod>();
  readonly kubeletBackups = new Map<string, string>();
  /** By folder: how many writes each snapshot has. */
  readonly snapshots = new Map<string, number>();
  readonly unpacked = new Map<string, number>();
  /** The lone member's last snapshot, for as long as no API server has been placed since. */
  proof?: { backup: string; writes: number };
  sealingKey?: KeyObject;
  guard?: { run: string; backup: string; known: string; heardAt: number };
  lock = Promise.resolve();

  constructor(
    private readonly world: World,
    readonly name: string,
    readonly id: string,
    readonly address: string,
    readonly isControlPlane: boolean,
    public kubelet: string,
  ) {}

  get isReady() {
    return this.running && this.kubeletRuns && this.node !== undefined;
  }

  get runtime() {
    return this.world.shape.runtime ?? 'containerd';
  }

  get clockSeconds() {
    return this.world.clock.now() / 1000 + this.secondsAhead;
  }

  has(image: string) {
    const { privateRegistry, unpullable = [] } = this.world.shape;
    const isOutOfReach = privateRegistry || unpullable.includes(image.replace(`${REGISTRY}/`, ''));
    return !this.collected.has(image) && (!isOutOfReach || this.pulled.has(image));
  }

  pull(image: string) {
    this.collected.delete(image);
    this.pulled.add(image);
  }

  /** An operation's kubectl talks to the API server on its own node. */
  requireApiServer() {
    if (!this.isHealthy('kube-apiserver')) throw new Error('The API server is not running on this node.');
  }

  place(component: Component, pod: StaticPod, placedAt = this.world.clock.now()) {
    if (component === 'kube-apiserver') this.proof = undefined;
    this.pods.set(component, startProgram(this.world, this, component, pod, placedAt));
  }

  /** Ends the process that has the component's port. A DaemonSet's pod then starts afresh. */
  stop(component: Component) {
    const now = this.world.clock.now();
    this.world.invariants.beforeStop(this, component);
    this.pods.delete(component);
    const hosted = this.hosted.get(component);
    if (hosted) hosted.placedAt = now;
    if (component === 'kube-apiserver') this.backsOffUntil = now + BACK_OFF_SECONDS * 1000;
  }

  programOf(component: Component) {
    return this.pods.get(component) ?? this.hosted.get(component);
  }

  keep(key: string, backup: StaticPod) {
    this.world.invariants.beforeBackup(this, key, backup.text);
    this.backups.set(key, backup);
  }

  private ageOf(component: Component) {
    return (this.world.clock.now() - (this.programOf(component)?.placedAt ?? Number.POSITIVE_INFINITY)) / 1000;
  }

  /** The version of the component's process, if it has one. */
  versionOf(component: Component) {
    const pod = this.programOf(component);
    return this.running && pod && !pod.exits ? tagOf(pod.image) : undefined;
  }

  /** The version that the process behaves as. */
  servedBy(component: Component) {
    const [version, emulated] = [this.versionOf(component), this.programOf(component)?.flags.get('emulated-version')];
    return version && emulated ? `v${emulated}.0` : version;
  }

  isUp(component: Component) {
    return this.versionOf(component) !== undefined && this.ageOf(component) >= STARTUP_SECONDS[component];
  }

  isHealthy(component: Component): boolean {
    if (!this.isUp(component)) return false;
    const { etcd, shape } = this.world;
    if (this.programOf(component)?.isNeverReady) return false;
    if (component === 'etcd') return etcd.isInQuorum(this);
    if (component !== 'kube-apiserver') return this.isHealthy('kube-apiserver');
    if (shape.externalEtcd) return true;
    const speaks = schemeOf(this.programOf(component), 'etcd-servers');
    return speaks === schemeOf(this.pods.get('etcd'), 'listen-client-urls') && this.isHealthy('etcd');
  }

  isCrashing(component: Component) {
    return this.programOf(component)?.exits !== undefined && this.ageOf(component) >= CRASH_LOOP_SECONDS;
  }

  /** It was healthy once, and has begun to exit through no doing of replank's. */
  hasDied(component: Component) {
    const program = this.programOf(component);
    return Boolean(program?.exits && program.wasHealthy);
  }

  restartKubelet(version = this.kubelet) {
    const rehashes = minorsBetween(version, this.kubelet) !== 0;
    this.kubelet = version;
    this.backsOffUntil = 0;
    if (!rehashes) return;
    for (const [component, pod] of [...this.pods]) {
      this.stop(component);
      this.place(component, pod);
    }
  }

  /** Its kubelet knows no API server but the one on this node. */
  get hearsApi() {
    return this.kubeletRuns && this.isHealthy('kube-apiserver') && this.world.clock.now() >= this.backsOffUntil;
  }

  publishMirrors() {
    for (const [component, program] of this.pods) program.wasHealthy ||= this.isHealthy(component);
    if (!this.hearsApi) return;
    for (const component of COMPONENTS) {
      const pod = this.pods.get(component);
      const isRefused =
        pod?.placedAt && this.world.shape.refusesMirrors && this.mirrors.get(component)?.hash !== pod?.hash;
      if (pod && !isRefused)
        this.mirrors.set(component, { hash: pod.hash, image: pod.image, ready: this.isHealthy(component) });
      else this.mirrors.delete(component);
    }
  }
}
