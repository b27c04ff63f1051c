import { AspectPriority, Aspects, Lazy, Stack } from 'aws-cdk-lib';
import type { MetricOptions } from 'aws-cdk-lib/aws-cloudwatch';
import type { IEventBus, OnEventOptions } from 'aws-cdk-lib/aws-events';
import { Grant, type IGrantable, PermissionsBoundary } from 'aws-cdk-lib/aws-iam';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import {
  CustomerManagedEncryptionConfiguration,
  DefinitionBody,
  type IStateMachine,
  StateMachine,
} from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import { memoize, uniq } from 'es-toolkit';
import type { ClusterSettings } from '../core/api/cluster-settings.ts';
import { Refused } from '../core/run/errors.ts';
import { workflow } from '../statemachine/workflow.ts';
import { type GrantOptions, toApproveThrough, toOperateEveryCluster, toRead, toSendUnder } from './access.ts';
import { alarms } from './alarms.ts';
import { dashboard } from './dashboard.ts';
import { sendNotifications } from './destinations.ts';
import { documents } from './documents.ts';
import { allowServicesToUseKey, grantKeyUse } from './encryption.ts';
import { acknowledgeExceptions } from './exceptions.ts';
import { stageFunctions } from './functions.ts';
import { requireWithinAwsLimits, requireWithinClusterLimit } from './limits.ts';
import { deadLettersMetric, runsMetric } from './metrics.ts';
import { notifications, stateChangeRule } from './notifications.ts';
import { approvalAliasFor, parameters } from './parameters.ts';
import { grantStages } from './permissions.ts';
import { type ClusterProps, type GrantProps, parseProps, type ReplankProps } from './props.ts';
import { relayFor } from './relay.ts';
import type { Resources } from './resources.ts';
import { roleChecks } from './role-checks.ts';
import { expireSnapshots, storage } from './storage.ts';
import { triggers } from './triggers.ts';

/** Deploys replank for the clusters of one account and region. Each account and region can have only one. */
export class Replank extends Construct {
  /** An execution with the input `{"cluster": "...", "to": "..."}` upgrades a cluster. */
  readonly stateMachine: IStateMachine;
  /** Takes "Upgrade Requested" events, with the state machine's input as their detail, and operator actions. */
  readonly bus: IEventBus;
  /** Notifies when a person is needed: for every alarm, and for a run that has stopped without being asked to. */
  readonly topic: ITopic;

  private readonly resources: Resources;
  private readonly clusters: Record<string, ClusterSettings> = {};
  private readonly approvalAliasOf = memoize((cluster: string) =>
    approvalAliasFor(this, this.resources.functions.approve, cluster),
  );
  private readonly publishSettings: ReturnType<typeof parameters>;

  constructor(scope: Construct, id: string, props: ReplankProps = {}) {
    super(scope, id);
    const {
      clusters,
      encryptionKey: key,
      permissionsBoundary,
      logRetention,
      planOnly,
      ...more
    } = parseProps(this, props);
    requireWithinClusterLimit(Object.keys(clusters).length);
    if (key) allowServicesToUseKey(this, key);
    if (permissionsBoundary) PermissionsBoundary.of(this).apply(permissionsBoundary);

    const sources = Lazy.list({ produce: () => uniq(Object.values(this.clusters).map((each) => each.binaries)) });
    const shared = { key, ...storage(this, key, logRetention), documents: documents(this, sources) };
    const functions = stageFunctions(this, shared);
    const stateMachine = new StateMachine(this, 'Upgrade', {
      // The role's permission to use a customer managed key is tied to this name.
      stateMachineName: 'replank',
      definitionBody: DefinitionBody.fromChainable(workflow(new Construct(this, 'States'), functions)),
      encryptionConfiguration: key && new CustomerManagedEncryptionConfiguration(key),
    });
    const { bus, grantsBus, queue, deadLetterQueue } = triggers(this, functions.dispatch, stateMachine, key);
    for (const each of [functions.snapshot, functions.restore])
      each.addEnvironment('SNAPSHOT_BUCKET', shared.snapshots.bucketName);
    functions.approve.addEnvironment('QUEUE', queue.queueUrl);

    this.resources = { ...shared, functions, stateMachine, bus, grantsBus, queue, deadLetterQueue, planOnly };
    this.stateMachine = stateMachine;
    this.bus = bus;
    this.topic = notifications(this, bus, key);
    for (const [index, notification] of more.notifications.entries())
      sendNotifications(new Construct(this, `Notification${index + 1}`), bus, notification);
    dashboard(this, this.resources, alarms(this, this.topic, deadLetterQueue));
    roleChecks(this, this.resources);
    acknowledgeExceptions(this, this.resources);
    this.publishSettings = parameters(this, this.resources);

    for (const [name, settings] of Object.entries(clusters)) this.addCluster(name, settings);
    this.completeAtSynthesis();
    this.node.addValidation({ validate: () => this.problems() });
  }

  /** Lets replank upgrade one more cluster. */
  addCluster(name: string, props: ClusterProps) {
    if (Object.hasOwn(this.clusters, name))
      throw new Error(`${this.node.path} already has a cluster "${name}". Give each a name of its own.`);
    requireWithinClusterLimit(Object.keys(this.clusters).length + 1);
    const added = parseProps(this, { clusters: { [name]: props } }).clusters[name] as ClusterSettings;
    const { planOnly } = this.resources;
    if (planOnly && (added.channel ?? added.backupSchedule))
      throw new Refused(
        `A deployment with planOnly starts no run by itself. Remove channel and backupSchedule from "${name}".`,
      );
    this.clusters[name] = added;
    const parameter = this.publishSettings(name, planOnly ? { ...added, planOnly } : added);
    if (added.relay) parameter.node.addDependency(relayFor(this, name, added.relay, this.resources));
  }

  /** Allows `status`, `inventory`, `watch`, `history` and `report`. */
  grantRead(grantee: IGrantable) {
    return this.grant(grantee, []);
  }

  /** Allows reading and planning, and no change to a cluster. */
  grantPlan(grantee: IGrantable, props: GrantProps = {}) {
    return this.grant(grantee, toSendUnder(this.resources.grantsBus(), ['plan'], this.namedIn(props) ?? ['*']));
  }

  /** Allows reading, `doctor`, planning, upgrading and operator actions such as `pause`, but not approving. */
  grantOperate(grantee: IGrantable, props: GrantProps = {}) {
    const { resources } = this;
    const clusters = this.namedIn(props);
    return this.grant(
      grantee,
      clusters ? toSendUnder(resources.grantsBus(), ['plan', 'operate'], clusters) : toOperateEveryCluster(resources),
    );
  }

  /** Allows reading and `approve`, but not starting a run. */
  grantApprove(grantee: IGrantable, props: GrantProps = {}) {
    const aliases = this.namedIn(props)?.map((name) => {
      if (this.clusters[name]?.approval.required) return this.approvalAliasOf(name);
      throw new Error(`"${name}" needs no approval. Set its approval.required, or leave it out of the grant.`);
    });
    return this.grant(grantee, toApproveThrough(aliases ?? [this.resources.functions.approve]));
  }

  /** A rule for each change of a run's state. An `eventPattern` narrows it, such as `{ detail: { cluster: ['a'] } }`. */
  onStateChange(id: string, options: OnEventOptions = {}) {
    return stateChangeRule(this, id, this.bus, options);
  }

  /** The number of running runs. Each of these metrics defaults to the maximum over one minute. */
  metricRunsRunning(options?: MetricOptions) {
    return runsMetric('running', options);
  }

  /** Runs that wait for a person, an approval or a maintenance window. */
  metricRunsParked(options?: MetricOptions) {
    return runsMetric('parked', options);
  }

  /** Runs that could neither continue nor roll back. */
  metricRunsHalted(options?: MetricOptions) {
    return runsMetric('halted', options);
  }

  /** Runs that are ten minutes past the deadline of their step. */
  metricRunsStalled(options?: MetricOptions) {
    return runsMetric('stalled', options);
  }

  /** Runs that have stopped, and keep Auto Scaling suspended since it could terminate a node. */
  metricRunsKeepingScalingSuspended(options?: MetricOptions) {
    return runsMetric('suspending', options);
  }

  /** Clusters whose `backupSchedule` has come due, and has given no snapshot in the two hours since. */
  metricBackupsOverdue(options?: MetricOptions) {
    return runsMetric('backupsOverdue', options);
  }

  /** Requests and operator actions that were not carried out, and are still in the dead-letter queue. */
  metricDeadLetters(options?: MetricOptions) {
    return deadLettersMetric(this.resources.deadLetterQueue, options);
  }

  private namedIn({ clusters }: GrantProps) {
    const unknown = clusters?.find((name) => !Object.hasOwn(this.clusters, name));
    if (unknown !== undefined)
      throw new Error(`${this.node.path} has no cluster "${unknown}". Add it before a grant names it.`);
    if (clusters?.length === 0) throw new Error('A grant names no cluster. Name one, or leave "clusters" out for all.');
    return clusters;
  }

  private grant(grantee: IGrantable, besidesReading: GrantOptions[]) {
    const { key } = this.resources;
    return [...toRead(this.resources), ...besidesReading]
      .map((options) => Grant.addToPrincipal({ grantee, ...options }))
      .concat(key ? grantKeyUse(this, key, grantee) : [])
      .reduce((all, each) => all.combine(each));
  }

  /** Writes the policies once all clusters are added, since one statement for all is far smaller than one for each. */
  private completeAtSynthesis() {
    let isComplete = false;
    const visit = () => {
      if (isComplete) return;
      isComplete = true;
      grantStages(this.resources, this.clusters);
      expireSnapshots(this.resources.snapshots, this.clusters);
    };
    Aspects.of(this).add({ visit }, { priority: AspectPriority.MUTATING });
  }

  private problems() {
    requireWithinAwsLimits(this);
    if (Object.keys(this.clusters).length === 0)
      return ['There is no cluster. Give the prop clusters, or call addCluster.'];
    const first = Stack.of(this)
      .node.findAll()
      .find((each) => each instanceof Replank);
    return first === this ? [] : [`An account and region have room for one replank. Add these clusters to ${first}.`];
  }
}
