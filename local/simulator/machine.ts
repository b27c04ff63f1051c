import { type KeyObject, privateDecrypt } from 'node:crypto';
import { byComponent, COMPONENTS, type Component } from '../../core/kubeadm/components.ts';
import type { Mirror } from '../../core/policy/component-status.ts';
import { minorsBetween, tagOf } from '../../core/policy/version.ts';
import { ExchangeKey } from '../../ssm/encryption.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import { type Config, KUBELET_CONFIGURATION, type StaticPod } from './kubeadm.ts';
import { type Program, schemeOf, startProgram } from './program.ts';
import { REGISTRY, type Shape } from './shape.ts';

/** The time from placing a manifest until the component is healthy, roughly as in the lab. */
const STARTUP_SECONDS = { etcd: 2, 'kube-apiserver': 6, 'kube-controller-manager': 3, 'kube-scheduler': 3 };
const CRASH_LOOP_SECONDS = 3;
/** How long a kubelet backs off after losing its API server, unless the kubelet is restarted. */
const BACK_OFF_SECONDS = 110;

const CERTIFICATE_AGE_MS = 86_400_000;

interface NodeObject {
  uid: string;
  createdAt: string;
  resourceVersion: number;
  annotations: Record<string, string>;
  labels: Record<string, string>;
  taints: { key: string; effect: string }[];
  unschedulable: boolean;
}

/** What a machine needs from the rest of the cluster. */
interface MachineContext {
  readonly clock: VirtualClock;
  readonly shape: Shape;
  readonly etcd: { clusterVersion: string; isInQuorum(member: Machine): boolean };
  readonly invariants: {
    beforeStart(node: Machine, component: Component, program: Program): void;
    beforeStop(node: Machine, component: Component): void;
    beforeBackup(node: Machine, key: string, text: string): void;
  };
}

/** A simulated instance: its kubelet, its static pods, and the files that replank keeps on it. */
export class Machine {
  running = true;
  /** The node joined the control plane during the run, so its kubelet talks only to its own API server. */
  isReplacement = false;
  /** The machine's Node object, while the cluster has one. */
  node?: NodeObject;
  /** False after `kubeadm reset`, or when a new kubelet fails to start. */
  kubeletRuns = true;
  readonly pods = new Map<Component, Program>();
  /** The self-hosted DaemonSet pods that the kubelet knows of. Each runs only while no static pod holds its port. */
  readonly daemonSetPods = new Map<Component, Program>();
  readonly mirrors = new Map<Component, Mirror>();
  private backsOffUntil = 0;

  /** Images that the kubelet has garbage-collected. Every other image that the runtime can pull counts as present. */
  readonly garbageCollected = new Set<string>();
  private readonly pulled = new Set<string>();
  /** The data of the node's etcd member is unreadable. */
  hasBadData = false;
  /** The etcd CA that the node trusts, and the CA that issued the node's own etcd certificates. */
  etcdAuthority?: string = 'original';
  etcdCertificatesBy?: string = 'original';

  /** The time at which the volume of an evicted pod detaches. */
  detachesAt = 0;

  fence = 0;
  hasFullDisk = false;
  secondsAhead = 0;
  /** The settings in its kubelet's config.yaml. */
  kubeletConfiguration = KUBELET_CONFIGURATION;
  key = new ExchangeKey();
  readonly answers = new Map<string, Buffer>();
  readonly results = new Map<string, object | string>();
  /** The manifest that replank last placed for each component, or undefined if replank removed the manifest. */
  readonly lastPlaced = new Map<Component, string | undefined>();
  readonly staging = new Map<string, Config>();
  /** Saved manifests, keyed by backup folder and component. */
  readonly backups = new Map<string, StaticPod>();
  /** The kubelet's saved version and its saved configuration, each keyed by backup folder. */
  readonly kubeletBackups = new Map<string, string>();
  readonly kubeletConfigurationBackups = new Map<string, string>();
  /** When each component's certificates were issued. */
  readonly certificatesIssuedAt: Record<Component, number>;
  /** The number of writes in each etcd snapshot, keyed by backup folder. */
  readonly snapshots = new Map<string, number>();
  readonly unpacked = new Map<string, number>();
  /** The last snapshot of a single etcd member. Placing an API server clears it, since newer writes may follow. */
  finalSnapshot?: { backup: string; writes: number };
  sealingKey?: KeyObject;
  watchdog?: { run: string; backup: string; known: string; lastHeartbeatAt: number };
  /** The node's record of forwarding, and the systemd unit that does it, while that runs. */
  forwarding?: { peers: string[]; unit?: { run: string; peer?: Machine; lastHeartbeatAt: number } };
  forwardingTest?: { peer: Machine; from: string; until: number };
  lock = Promise.resolve();

  constructor(
    private readonly world: MachineContext,
    readonly name: string,
    readonly id: string,
    readonly address: string,
    readonly isControlPlane: boolean,
    public kubelet: string,
  ) {
    this.certificatesIssuedAt = byComponent(() => world.clock.now() - CERTIFICATE_AGE_MS);
  }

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
    return !this.garbageCollected.has(image) && (!isOutOfReach || this.pulled.has(image));
  }

  pull(image: string) {
    this.garbageCollected.delete(image);
    this.pulled.add(image);
  }

  /** Decrypts base64 text that was encrypted for the key from the make-key operation. */
  decrypt(text: string) {
    if (!this.sealingKey) throw new Error('The node has no key to decrypt with: make-key has not run.');
    return privateDecrypt(this.sealingKey, Buffer.from(text, 'base64'));
  }

  /** Operations run kubectl against the API server on their own node. */
  requireApiServer() {
    if (!this.isHealthy('kube-apiserver')) throw new Error('The API server is not running on this node.');
  }

  start(component: Component, pod: StaticPod, placedAt: number) {
    const program = startProgram(this.world, this, component, pod, placedAt);
    this.world.invariants.beforeStart(this, component, program);
    return program;
  }

  place(component: Component, pod: StaticPod, placedAt = this.world.clock.now()) {
    if (component === 'kube-apiserver') this.finalSnapshot = undefined;
    this.pods.set(component, this.start(component, pod, placedAt));
  }

  /** Ends the process that holds the component's port. A DaemonSet's pod for the component then starts again. */
  stop(component: Component) {
    const now = this.world.clock.now();
    this.world.invariants.beforeStop(this, component);
    this.pods.delete(component);
    const hosted = this.daemonSetPods.get(component);
    if (hosted) hosted.placedAt = now;
    if (component === 'kube-apiserver') this.backsOffUntil = now + BACK_OFF_SECONDS * 1000;
  }

  programOf(component: Component) {
    return this.pods.get(component) ?? this.daemonSetPods.get(component);
  }

  saveBackup(key: string, backup: StaticPod) {
    this.world.invariants.beforeBackup(this, key, backup.text);
    this.backups.set(key, backup);
  }

  private ageOf(component: Component) {
    return (this.world.clock.now() - (this.programOf(component)?.placedAt ?? Number.POSITIVE_INFINITY)) / 1000;
  }

  /** The version of the component's process, or undefined if the process is not running. */
  versionOf(component: Component) {
    const pod = this.programOf(component);
    return this.running && pod && !pod.exits ? tagOf(pod.image) : undefined;
  }

  /** The emulated version if the process has --emulated-version, and otherwise its real version. */
  effectiveVersion(component: Component) {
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

  /** The component was healthy and now keeps exiting, for a reason that replank did not cause. */
  hasDied(component: Component) {
    const program = this.programOf(component);
    return Boolean(program?.exits && program.wasHealthy);
  }

  /** The real kubelet refuses to start with a negative maxPods. */
  configureKubelet(configuration: string) {
    this.kubeletConfiguration = configuration;
    this.kubeletRuns = !/^maxPods: -/m.test(configuration);
  }

  /** Ends the API server's process and leaves its manifest, so that it stays down until the kubelet restarts. */
  closeApiServer() {
    const pod = this.pods.get('kube-apiserver');
    if (!pod) return;
    this.world.invariants.beforeStop(this, 'kube-apiserver');
    pod.placedAt = Number.POSITIVE_INFINITY;
  }

  restartKubelet(version = this.kubelet) {
    for (const pod of this.pods.values()) pod.placedAt = Math.min(pod.placedAt, this.world.clock.now());
    const rehashes = minorsBetween(version, this.kubelet) !== 0;
    this.kubelet = version;
    this.backsOffUntil = 0;
    if (!rehashes) return;
    for (const [component, pod] of [...this.pods]) {
      this.stop(component);
      this.place(component, pod);
    }
  }

  /** Whether the kubelet is connected. It uses only the API server on its own node. */
  get isConnected() {
    return this.kubeletRuns && this.isHealthy('kube-apiserver') && this.world.clock.now() >= this.backsOffUntil;
  }

  publishMirrors() {
    for (const [component, program] of this.pods) program.wasHealthy ||= this.isHealthy(component);
    if (!this.isConnected) return;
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
