import { CONTROLLERS, type Component } from '../../core/kubeadm/components.ts';
import { compareVersions, minorsBetween, tagOf } from '../../core/policy/version.ts';
import type { Operation } from '../../ssm/operations.ts';
import type { Cloud } from '../cloud/cloud.ts';
import type { ClusterState } from './cluster-state.ts';
import type { Etcd } from './etcd.ts';
import { obstacleOn } from './forwarding.ts';
import { EXTERNAL_ETCD } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import type { Program } from './program.ts';
import type { Workload } from './workload.ts';

interface CheckedState extends ClusterState {
  readonly etcd: Etcd;
  readonly workload: Workload;
  readonly cloud: Cloud;
  readonly resources: { groups: { controlPlane: string } };
  readonly acknowledged: number;
}

/** The operations that act on a node's own etcd member. */
const MEMBER_OPERATIONS =
  /^(snapshot|unpack-snapshot|move-leader|restore-etcd|share-etcd-ca|issue-etcd-certificates|.*-member)$/;

/** Records each safety rule that the cluster breaks. No fault in replank may cause a rule to be broken. */
export class Invariants {
  readonly broken = new Set<string>();

  /** Allows an unsupported downgrade. Set once an operator asks for a rollback or a restore, or the API is down. */
  mayDowngrade = false;

  private excusedUntil = 0;

  /** The version that each API server served when replank last saw it healthy, and the oldest of those versions. */
  private readonly seenServing = new Map<Machine, string>();
  private servedByAll = '';
  /** Nodes whose API server or etcd member crashed after it had been healthy. replank may downgrade these unasked. */
  private readonly failed = new Set<Machine>();

  constructor(private readonly world: CheckedState) {}

  /** Lets the workload be below its PodDisruptionBudget for two minutes, while the pods of a lost node restart. */
  allowDisruption() {
    this.excusedUntil = this.world.clock.now() + 120_000;
  }

  private require(holds: boolean, otherwise: string) {
    if (!holds) this.broken.add(otherwise);
  }

  /** Called every second, and after every change to a node or through the API. */
  check() {
    const { controlPlane, machines, etcd, workload } = this.world;
    const down = controlPlane.filter((node) => !node.isHealthy('kube-apiserver'));
    // Only API servers that replank stopped count, not those that crashed after they had been healthy.
    const takenDown = down.filter((node) => !node.hasDied('kube-apiserver'));
    if (controlPlane.length > 2) {
      this.require(etcd.hasQuorum || etcd.members.length === 0, 'etcd lost quorum');
      this.require(takenDown.length <= 1, `${takenDown.map(({ name }) => name).join(' and ')} were down at once`);
    }
    this.require(etcd.writes >= this.world.acknowledged, 'an acknowledged write was lost');
    this.require(
      workload.available >= workload.minAvailable || this.world.clock.now() < this.excusedUntil,
      'the workload fell below its budget',
    );

    // While no API server serves, replank restores the old manifests whatever the skew policy says.
    const exits = (node: Machine) => node.isCrashing('kube-apiserver') || node.isCrashing('etcd');
    this.mayDowngrade ||= down.length === controlPlane.length && down.some(exits);
    for (const node of controlPlane) {
      if (node.hasDied('kube-apiserver') || node.hasDied('etcd')) this.failed.add(node);
      const peer = node.forwarding?.unit?.peer;
      this.require(peer?.forwarding?.unit?.peer !== node, `${node.name} and ${peer?.name} forwarded to each other`);
      const isBehind = minorsBetween(node.effectiveVersion('kube-apiserver') ?? '', this.servedByAll) > 0;
      this.require(
        !isBehind || this.mayDowngrade || this.failed.has(node),
        'an API server went back a minor after all had served the next',
      );
    }
    const apiServers = controlPlane.flatMap((node) => node.effectiveVersion('kube-apiserver') ?? []);
    for (const version of new Set(apiServers)) {
      this.require(!apiServers.some((other) => minorsBetween(version, other) > 1), 'API servers were two minors apart');
      const newer = machines.find(
        ({ isReady, kubelet, isReplacement }) =>
          isReady && !isReplacement && kubelet !== version && minorsBetween(version, kubelet) > 0,
      );
      this.require(!newer || this.mayDowngrade, `the kubelet on ${newer?.name} was newer than an API server`);
    }
    for (const node of controlPlane) {
      const apiServer = node.effectiveVersion('kube-apiserver') ?? '';
      for (const component of CONTROLLERS) {
        const lead = minorsBetween(apiServer, node.effectiveVersion(component) ?? '');
        this.require(!(lead > 0), `${component} on ${node.name} was newer than its API server`);
      }
    }
  }

  onStatusRead(node: Machine) {
    if (node.isHealthy('kube-apiserver')) this.seenServing.set(node, node.effectiveVersion('kube-apiserver') ?? '');
    const served = this.world.controlPlane.map((each) => this.seenServing.get(each) ?? '');
    if (!served.includes('')) this.servedByAll = served.sort(compareVersions)[0] ?? '';
  }

  beforeOperation(node: Machine, name: Operation) {
    this.require(
      !(this.world.shape.externalEtcd && MEMBER_OPERATIONS.test(name)),
      `${node.name} was told to ${name}, though etcd is external`,
    );
  }

  beforeStop(node: Machine, component: Component) {
    const { controlPlane, etcd, cloud, resources } = this.world;
    const isProtected = cloud.group(resources.groups.controlPlane).suspended.has('HealthCheck');
    this.require(
      component !== 'kube-apiserver' || isProtected,
      `${node.name} was stopped while Auto Scaling checked its health`,
    );
    if (controlPlane.length === 1 || !node.isHealthy(component)) return;
    if (component === 'etcd') this.require(etcd.leader !== node, `etcd was stopped on ${node.name} while it led`);
    if (component === 'kube-apiserver' && this.world.shape.settings?.leaveBalancerBy !== 'health-checks') {
      const isForwarded = node.forwarding?.unit !== undefined && !obstacleOn(this.world, node);
      this.require(isForwarded || !this.world.isBalanced(node), `${node.name} was stopped while in the load balancer`);
    }
  }

  beforeStart(node: Machine, component: Component, { image, flags }: Program) {
    const { shape, etcd } = this.world;
    this.require(node.has(image), `${image} was not on ${node.name} when its manifest was placed`);
    if (shape.externalEtcd) {
      const usesExternal =
        component === 'kube-apiserver' ? flags.get('etcd-servers') === EXTERNAL_ETCD.join(',') : component !== 'etcd';
      this.require(usesExternal, `${node.name} was given another etcd than the external one`);
    }
    if (component === 'etcd' && compareVersions(tagOf(image), '3.6.0') >= 0) {
      const behind = etcd.members.find((each) => compareVersions(etcd.lastRun.get(each) ?? '3.5.32', '3.5.32') < 0);
      this.require(!behind, `etcd 3.6 was started before ${behind?.name} had run 3.5.32`);
    }
  }

  beforeBackup(node: Machine, key: string, text: string) {
    this.require((node.backups.get(key)?.text ?? text) === text, `a backup on ${node.name} was overwritten`);
  }

  beforeRemoval(node: Machine) {
    const { etcd } = this.world;
    if (!node.running || !etcd.members.includes(node)) return;
    this.require(node.node?.unschedulable ?? true, `the member of ${node.name} was removed before its drain`);
    this.require(!this.world.isBalanced(node), `the member of ${node.name} was removed while in the load balancer`);
    this.require(etcd.leader !== node, `the member of ${node.name} was removed while it led`);
  }

  beforeTerminate(machine: Machine) {
    const { controlPlane, etcd, clock } = this.world;
    this.require(
      ![...controlPlane, ...etcd.learners].includes(machine),
      `${machine.name} was terminated while etcd listed it`,
    );
    this.require(machine.detachesAt <= clock.now(), `${machine.name} was terminated with a volume attached`);
    this.require(this.world.workload.on(machine).length === 0, `${machine.name} was terminated undrained`);
  }
}
