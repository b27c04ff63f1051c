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
import type { ClusterSettings } from '../core/api/cluster-settings.ts';
import { workflow } from '../statemachine/workflow.ts';
import { accessTo } from './access.ts';
import { alarms } from './alarms.ts';
import { dashboard } from './dashboard.ts';
import { admitServices, grantKeyUse } from './encryption.ts';
import { acknowledgeExceptions } from './exceptions.ts';
import { stageFunctions } from './functions.ts';
import { grantStages } from './grants.ts';
import { requireRoomFor, requireWithinAwsLimits } from './limits.ts';
import { deadLettersMetric, runsMetric } from './metrics.ts';
import { nestedDocuments } from './nested-documents.ts';
import { notifications, stateChangeRule } from './notifications.ts';
import { parameters } from './parameters.ts';
import { type ClusterProps, checked, type ReplankProps } from './props.ts';
import { relayFor } from './relay.ts';
import type { Resources } from './resources.ts';
import { roleChecks } from './role-checks.ts';
import { expireSnapshots, storage } from './storage.ts';
import { triggers } from './triggers.ts';

/** replank for the clusters of one account and region. There can be one in each. */
export class Replank extends Construct {
  /** An execution with the input `{"cluster": "...", "to": "..."}` upgrades a cluster. */
  readonly stateMachine: IStateMachine;
  /** So does an "Upgrade Requested" event on this bus, with the same as its detail. Orders to a run come here too. */
  readonly bus: IEventBus;
  /** Carries only what needs a person: the alarms, and runs that have stopped although nobody asked. */
  readonly topic: ITopic;

  private readonly resources: Resources;
  private readonly clusters: Record<string, ClusterSettings> = {};
  private readonly publishSettings: ReturnType<typeof parameters>;

  constructor(scope: Construct, id: string, props: ReplankProps = {}) {
    super(scope, id);
    const { clusters, encryptionKey: key, permissionsBoundary, logRetention } = checked(this, props);
    requireRoomFor(Object.keys(clusters).length);
    if (key) admitServices(this, key);
    if (permissionsBoundary) PermissionsBoundary.of(this).apply(permissionsBoundary);

    const sources = Lazy.list({
      produce: () => [...new Set(Object.values(this.clusters).map((each) => each.binaries))],
    });
    const shared = {
      key,
      ...storage(this, key, logRetention),
      documents: nestedDocuments(this, sources),
    };
    const functions = stageFunctions(this, shared);
    const stateMachine = new StateMachine(this, 'Upgrade', {
      // Its role's right to a customer's key is bound to this name.
      stateMachineName: 'replank',
      definitionBody: DefinitionBody.fromChainable(workflow(new Construct(this, 'States'), functions)),
      encryptionConfiguration: key && new CustomerManagedEncryptionConfiguration(key),
    });
    const { bus, queue, deadLetterQueue } = triggers(this, functions.dispatch, stateMachine, key);
    for (const each of [functions.snapshot, functions.restore])
      each.addEnvironment('SNAPSHOT_BUCKET', shared.snapshots.bucketName);
    functions.approve.addEnvironment('QUEUE', queue.queueUrl);

    this.resources = { ...shared, functions, stateMachine, bus, queue, deadLetterQueue };
    this.stateMachine = stateMachine;
    this.bus = bus;
    this.topic = notifications(this, bus, key);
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
    requireRoomFor(Object.keys(this.clusters).length + 1);
    const added = checked(this, { clusters: { [name]: props } }).clusters[name] as ClusterSettings;
    this.clusters[name] = added;
    const parameter = this.publishSettings(name, added);
    if (added.relay) parameter.node.addDependency(relayFor(this, name, added.relay, this.resources));
  }

  /** Allows `status`, `watch`, `history` and `report`. */
  grantRead(grantee: IGrantable) {
    return this.grant(grantee, 'read');
  }

  /** Allows reading, `doctor`, planning, upgrading and giving orders to a run, but not approving. */
  grantOperate(grantee: IGrantable) {
    return this.grant(grantee, 'operate');
  }

  /** Allows reading and `approve`, but not starting a run. */
  grantApprove(grantee: IGrantable) {
    return this.grant(grantee, 'approve');
  }

  /** A rule for each change of a run's state. An `eventPattern` narrows it, such as `{ detail: { cluster: ['a'] } }`. */
  onStateChange(id: string, options: OnEventOptions = {}) {
    return stateChangeRule(this, id, this.bus, options);
  }

  /** Runs that are at work. Like the other metrics, by default its maximum over one minute. */
  metricRunsRunning(options?: MetricOptions) {
    return runsMetric('running', options);
  }

  /** Runs that wait for a person, an approval or a maintenance window. */
  metricRunsParked(options?: MetricOptions) {
    return runsMetric('parked', options);
  }

  /** Runs that could neither go on nor go back. */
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

  /** Requests and orders that were not carried out, and are still in the dead-letter queue. */
  metricDeadLetters(options?: MetricOptions) {
    return deadLettersMetric(this.resources.deadLetterQueue, options);
  }

  private grant(grantee: IGrantable, access: keyof ReturnType<typeof accessTo>) {
    const { key } = this.resources;
    const allowances = accessTo(this.resources)[access];
    return allowances
      .map((allowance) => Grant.addToPrincipal({ grantee, ...allowance }))
      .concat(key ? grantKeyUse(this, key, grantee) : [])
      .reduce((all, each) => all.combine(each));
  }

  /** One statement for all clusters is a fraction of the size of one for each, so policies wait for the last cluster. */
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
