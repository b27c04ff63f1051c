import { randomBytes } from 'node:crypto';
import { ServiceError } from '../service-error.ts';
import { pager } from '../services/paging.ts';
import { DELAYS, type Delays, Lag, NO_DELAYS } from './lag.ts';
import type { Group, Instance } from './resources.ts';

/** The machines and the load balancer that the model controls: the simulator's or the lab's. */
export interface Hardware {
  images: string[];
  launch(imageId: string, templateName: string): { id: string; address: string; booted: Promise<unknown> };
  terminate(id: string): Promise<void>;
  isRunning(id: string): Promise<boolean>;
  route(address: string, registered: boolean): Promise<void>;
  passesHealthCheck(address: string): Promise<boolean>;
}

type NewGroup = Pick<Group, 'name' | 'tags' | 'targetGroups'> & {
  imageId: string;
  instances: Pick<Instance, 'id' | 'address' | 'launchedAt'>[];
};

const FAILED_CHECKS_BEFORE_REPLACING = 3;

/** A model of instances, Auto Scaling groups and target groups, including Auto Scaling's background activity. */
export class Cloud {
  readonly instances = new Map<string, Instance>();
  readonly groups = new Map<string, Group>();
  /** The registered instances of each target group. */
  readonly targets = new Map<string, Set<string>>();

  /** The attributes of every target group and its Network Load Balancer. These are AWS's defaults. */
  readonly balancer = { isCrossZone: false, deregistrationSeconds: 300 };

  account = '000000000000';

  /** Each alarm's state. */
  readonly alarms = new Map<string, string>();
  /** The instance types for which EC2 has no capacity. */
  readonly soldOut = new Set<string>();
  /** Returns false if the call is throttled. */
  admits: (action: string) => boolean = () => true;

  readonly now: () => number;
  readonly delays: Delays;
  /** The eventually consistent views that API reads are answered from. */
  readonly shown;
  readonly pagers = {
    instances: pager('InvalidPaginationToken'),
    groups: pager(),
    refreshes: pager(),
    templates: pager('InvalidPaginationToken'),
    alarms: pager(),
  };
  /** By target group and instance: the time at which a target stops being `initial` or, if deregistered, `draining`. */
  private readonly transitions = new Map<string, Map<string, number>>();

  /** There are no delays on the real clock, because a person would have to wait for them. */
  constructor(
    readonly hardware: Hardware,
    virtualNow?: () => number,
  ) {
    this.now = virtualNow ?? (() => Date.now());
    this.delays = { ...(virtualNow ? DELAYS : NO_DELAYS) };
    this.shown = {
      instances: new Lag(this.now, (instance: Instance): Instance | undefined => instance),
      templates: new Lag(this.now, ({ template }: Group) => structuredClone(template)),
      groups: new Lag(this.now, (group: Group) => this.viewOf(group)),
      targets: new Lag(this.now, (arn: string) => this.targetsIn(arn)),
    };
  }

  private viewOf(group: Group) {
    const instances = [...this.instances.values()]
      .filter((each) => each.group === group || (each.formerGroup === group && each.state !== 'terminated'))
      .map((each) => ({
        id: each.id,
        lifecycle: this.lifecycleOf(each),
        isProtected: each.isProtected ?? false,
        isHealthy: (each.failedChecks ?? 0) < FAILED_CHECKS_BEFORE_REPLACING,
      }));
    return { ...group, suspended: new Set(group.suspended), instances };
  }

  lifecycleOf({ group, state, heldUntil, isOnStandby, pendingUntil = 0, launchHeldUntil = 0 }: Instance) {
    if (!group) return 'Terminating';
    if (heldUntil) return group.holdsAs ?? 'Terminating:Wait';
    if (isOnStandby) return 'Standby';
    if (this.now() < launchHeldUntil) return 'Pending:Wait';
    return state === 'pending' || this.now() < pendingUntil ? 'Pending' : 'InService';
  }

  private targetsIn(arn: string) {
    const registered = this.targets.get(arn) ?? new Set();
    const transitions = [...(this.transitions.get(arn) ?? [])];
    const inTransition = transitions.flatMap(([id, until]) => (until > this.now() ? id : []));
    return [...new Set([...registered, ...inTransition])].map((id) => ({
      id,
      transition: inTransition.includes(id) && (registered.has(id) ? 'initial' : 'draining'),
    }));
  }

  /** Call this, or `changingInstance`, before a write, so that reads return the old state for a while. */
  changingGroup(group: Group) {
    this.shown.groups.hold(group, this.delays.autoScaling);
    return group;
  }

  private changingInstance(instance: Instance) {
    this.shown.instances.hold(instance, this.delays.ec2, () => ({ ...instance }));
  }

  createGroup({ name, imageId, tags, targetGroups, instances }: NewGroup) {
    const size = instances.length;
    const group: Group = {
      name,
      tags,
      targetGroups,
      min: size,
      max: size,
      desired: size,
      template: { id: `lt-${randomBytes(9).toString('hex').slice(1)}`, tags: { ...tags }, versions: [{ imageId }] },
      templateVersion: '1',
      suspended: new Set(),
      healthCheckType: 'EC2',
      gracePeriodSeconds: 0,
      refreshing: false,
    };
    this.groups.set(name, group);
    for (const each of instances) this.instances.set(each.id, { ...each, state: 'running', imageId, tags, group });
    for (const arn of targetGroups) this.targets.set(arn, new Set(instances.map(({ id }) => id)));
  }

  group(name = '') {
    const group = this.groups.get(name);
    if (!group) throw new ServiceError('ValidationError', `AutoScalingGroup name not found - ${name}`);
    return group;
  }

  instance(id = '') {
    const instance = this.instances.get(id);
    if (!instance) throw new ServiceError('InvalidInstanceID.NotFound', `The instance ID '${id}' does not exist`);
    return instance;
  }

  instancesIn(group: Group) {
    return [...this.instances.values()].filter((instance) => instance.group === group);
  }

  imageOf({ template }: Pick<Group, 'template'>, version: string) {
    const number =
      { $Latest: template.versions.findLastIndex(({ deleted }) => !deleted) + 1, $Default: 1 }[version] ??
      Number(version);
    const found = template.versions[number - 1];
    if (!found || found.deleted)
      throw new ServiceError('InvalidLaunchTemplateId.VersionNotFound', `There is no version ${version}`);
    return { number, imageId: found.imageId };
  }

  /** Like `imageOf`, but from the eventually consistent view of the launch template. */
  shownImageOf(group: Group, version: string) {
    return this.imageOf({ template: this.shown.templates.read(group) }, version);
  }

  requireImage(imageId: string) {
    if (!this.hardware.images.includes(imageId))
      throw new ServiceError('InvalidAMIID.NotFound', `The image id '[${imageId}]' does not exist`);
  }

  launch(from: Group, version: string, tags: Instance['tags'], imageId = this.imageOf(from, version).imageId) {
    this.requireImage(imageId);
    const { id, address, booted } = this.hardware.launch(imageId, from.name);
    const launchedAt = new Date(this.now()).toISOString();
    const instance: Instance = { id, address, imageId, tags, state: 'pending', launchedAt };
    this.instances.set(id, instance);
    this.shown.instances.hold(instance, this.delays.newInstance, () => undefined);
    booted.then(
      () => {
        if (instance.state === 'pending') instance.state = 'running';
      },
      () => this.terminate(instance),
    );
    return instance;
  }

  async attach(instance: Instance, group: Group) {
    this.changingInstance(instance);
    instance.group = group;
    instance.tags = { ...instance.tags, ...group.tags };
    for (const arn of group.targetGroups) await this.register(arn, instance, true);
  }

  async register(arn: string, instance: Instance, registered: boolean) {
    if (this.targets.get(arn)?.has(instance.id) !== registered) {
      const { loadBalancing, registering, draining } = this.delays;
      this.shown.targets.hold(arn, loadBalancing);
      const until = this.now() + (registered ? registering : draining) * 1000;
      this.transitions.set(arn, (this.transitions.get(arn) ?? new Map()).set(instance.id, until));
    }
    this.targets.get(arn)?.[registered ? 'add' : 'delete'](instance.id);
    await this.hardware.route(instance.address, registered);
  }

  terminate(instance: Instance) {
    this.changingInstance(instance);
    instance.formerGroup ??= instance.group;
    instance.group = undefined;
    if (instance.state === 'shutting-down' || instance.state === 'terminated') return;
    instance.state = 'shutting-down';
    for (const registered of this.targets.values()) registered.delete(instance.id);
    const gone = () => Object.assign(instance, { state: 'terminated', endedAt: this.now() });
    this.hardware.terminate(instance.id).catch(console.error).finally(gone);
  }

  /** Terminates an instance without telling its group, which counts the instance until a health check fails. */
  lose(instance: Instance) {
    const { group } = instance;
    this.terminate(instance);
    instance.group = group;
  }

  /** Runs one round of health checks, and moves each group towards its desired capacity. */
  async reconcile() {
    for (const group of this.groups.values()) {
      for (const instance of this.instancesIn(group)) await this.check(instance, group);
      for (const held of this.instancesIn(group))
        if ((held.heldUntil ?? Number.POSITIVE_INFINITY) <= this.now()) this.terminate(held);
      const instances = this.instancesIn(group).filter(({ heldUntil, isOnStandby }) => !heldUntil && !isOnStandby);
      for (let size = instances.length; size < group.desired && !group.suspended.has('Launch'); size++) {
        const instance = this.launch(group, group.templateVersion, {}, group.overrideImageId);
        instance.placementGroup = group.placementGroup;
        if (group.launchHookSeconds) instance.launchHeldUntil = this.now() + group.launchHookSeconds * 1000;
        await this.attach(instance, group);
      }
      // Scale-in picks the newest instance, which is the worst case for an upgrade.
      const spare = instances.findLast(({ isProtected }) => !isProtected);
      if (instances.length > group.desired && spare && !group.suspended.has('Terminate')) this.terminate(spare);
    }
  }

  private async check(instance: Instance, group: Group) {
    const inGracePeriod = this.now() - Date.parse(instance.launchedAt) < group.gracePeriodSeconds * 1000;
    if (instance.state === 'pending' || instance.heldUntil || instance.isOnStandby || inGracePeriod) return;
    if (!group.suspended.has('HealthCheck')) {
      instance.failedChecks = (await this.isHealthy(instance, group)) ? 0 : (instance.failedChecks ?? 0) + 1;
    }
    const held = group.suspended.has('ReplaceUnhealthy') || group.suspended.has('Terminate');
    if ((instance.failedChecks ?? 0) >= FAILED_CHECKS_BEFORE_REPLACING && !held) this.terminate(instance);
  }

  private async isHealthy({ id, address }: Instance, group: Group) {
    if (!(await this.hardware.isRunning(id))) return false;
    if (group.healthCheckType !== 'ELB' || group.targetGroups.length === 0) return true;
    return (
      group.targetGroups.every((arn) => this.targets.get(arn)?.has(id)) && this.hardware.passesHealthCheck(address)
    );
  }
}
