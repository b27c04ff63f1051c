/** The handlers against an EC2, Auto Scaling and load balancer whose reads lag and whose pages may be empty. */
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { getGroup, isRefreshing } from '../../../lambdas/clients/ec2/groups.ts';
import { findInstances } from '../../../lambdas/clients/ec2/instances.ts';
import { tagsOfTemplate, templateOf } from '../../../lambdas/clients/ec2/templates.ts';
import { deregister, register, targetsOf } from '../../../lambdas/clients/load-balancing/targets.ts';
import { restoreScaling, suspendScaling } from '../../../lambdas/cluster/scaling.ts';
import * as newNode from '../../../lambdas/control-plane/replace/load-balancer.ts';
import type { NodesContext } from '../../../lambdas/nodes/context.ts';
import { instanceToDiscard } from '../../../lambdas/nodes/discarding.ts';
import { firingAlarms } from '../../../lambdas/nodes/health.ts';
import { attach, raiseMaximumSize } from '../../../lambdas/nodes/launching.ts';
import { leaveBalancers, rejoinBalancers } from '../../../lambdas/nodes/pools/load-balancer.ts';
import { setAmi } from '../../../lambdas/nodes/pools/set-ami.ts';
import { claimLaunchedInstance, obtainReplacement } from '../../../lambdas/nodes/replacing.ts';
import { isHeldByLifecycle, terminate } from '../../../lambdas/nodes/terminating.ts';
import type { StepFunction } from '../../../lambdas/runtime/step.ts';
import { serveCloud } from '../../../local/cloud/serve.ts';
import { GROUP, TargetGroupArn, twoNodes } from '../local/two-nodes.ts';
import { inMemoryTable } from '../store/in-memory-table.ts';
import { handlersEndpoint } from './endpoint.ts';

const answerWith = await handlersEndpoint();
const { runs, createRun } = await inMemoryTable();
const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();

async function lagging() {
  const aws = await twoNodes({ lags: true, tags: { [CLUSTER_TAG]: 'lagging' } });
  answerWith(serveCloud(aws.cloud));
  const run = await createRun();
  const records = runs.recordsOf(run.id);
  const cluster = { hazards: { nodes: ['HealthCheck'] }, sources: { nodes: { group: 'nodes', ami: 'ami-new' } } };
  const get = records.get.bind(records);
  Object.assign(records, {
    get: (kind: 'image', key: string) => (String(kind) === 'cluster' ? cluster : get(kind, key)),
  });
  const truth = aws.cloud.group('nodes');

  async function poll() {
    const group = await getGroup('nodes');
    const instances = new Map((await findInstances([...aws.cloud.instances.keys()])).map((each) => [each.id, each]));
    const seen = { run, records, group, instances, nodes: [], claimed: new Set(), instanceOf: () => undefined };
    return { ...seen, requireGroup: () => group, template: () => templateOf(group) } as unknown as NodesContext;
  }

  /** Polls once a second, as a stage does, until the step is done. */
  async function finish(work: StepFunction, direction: 'forward' | 'back' = 'forward') {
    for (let second = 0; second < 30; second++, aws.skip(1)) {
      const context = { run, runs, records, direction, step: { ...run.position.step, pool: 'nodes' } };
      const result = await work(context).catch((error) =>
        error instanceof NotYet ? undefined : Promise.reject(error),
      );
      if (result?.status === 'done') return;
    }
    expect.unreachable('The step is still waiting.');
  }

  /** Launches an instance that belongs to no Auto Scaling group. */
  function spare() {
    const { id } = aws.cloud.launch(truth, '1', {});
    aws.skip(10);
    return id;
  }
  return { ...aws, run, records, truth, poll, finish, spare };
}

const upgradeWith = (
  replacement: Partial<NodeUpgrade['replacement']>,
  more: Partial<NodeUpgrade> = {},
): NodeUpgrade => ({
  name: 'w1',
  uid: 'w1',
  instanceId: 'i-1',
  kubelet: 'v1.33.4',
  state: 'launching',
  surge: true,
  since: ago(0),
  replacement: { token: 'token', tries: 0, ...replacement },
  ...more,
});

it('finds a group, its refresh, its template and an alarm behind an empty first page', async () => {
  const { cloud, truth } = await lagging();
  truth.refreshing = true;
  cloud.alarms.set('latency', 'OK');
  expect(await isRefreshing(await getGroup('nodes'))).toBe(true);
  expect(await tagsOfTemplate(truth.template.id)).toEqual({ [CLUSTER_TAG]: 'lagging' });
  expect(await firingAlarms(ClusterSettings.parse({ kubeconfigSecret: 'a', gates: { alarms: ['latency'] } }))).toEqual(
    [],
  );
});

describe('a group that is read stale', () => {
  it('never gets a maximum below its size, and gets its first maximum back', async () => {
    const { records, scaling, truth, spare, skip, finish } = await lagging();
    const ids = [spare(), spare()];
    const group = await getGroup('nodes');
    await raiseMaximumSize(records, group, 2);
    for (const id of ids) await attach(group, id);
    await raiseMaximumSize(records, await getGroup('nodes'), 1);
    expect([truth.desired, truth.max]).toEqual([4, 4]);
    skip(10);
    await raiseMaximumSize(records, await getGroup('nodes'), 1);
    expect(truth.max).toBe(5);
    skip(10);
    await scaling.updateAutoScalingGroup({ ...GROUP, DesiredCapacity: 2 });
    await finish(restoreScaling);
    expect(truth.max).toBe(2);
  });

  it('has its health checks suspended although it shows them so, having just resumed them', async () => {
    const { scaling, truth, finish } = await lagging();
    truth.suspended.add('HealthCheck');
    await scaling.resumeProcesses({ ...GROUP, ScalingProcesses: ['HealthCheck'] });
    await finish(suspendScaling);
    expect([...truth.suspended]).toEqual(['HealthCheck']);
  });

  it('shows its new AMI before anything is launched, and follows $Latest again on the way back', async () => {
    const { truth, finish } = await lagging();
    truth.templateVersion = '$Latest';
    await finish(setAmi);
    expect(await templateOf(await getGroup('nodes'))).toMatchObject({ selector: '2', data: { ImageId: 'ami-new' } });
    await finish(setAmi, 'back');
    expect([truth.templateVersion, truth.template.versions[1]?.deleted]).toEqual(['$Latest', true]);
  });

  it("keeps the snapshots of its data volumes in a new version, and drops that of the old AMI's root", async () => {
    const { truth, finish } = await lagging();
    const volume = (deviceName: string, snapshotId?: string) => ({ deviceName, ebs: { snapshotId, volumeSize: 50 } });
    Object.assign(truth.template.versions[0] ?? {}, {
      volumes: [volume('/dev/xvda', 'snap-root'), volume('/dev/sdf', 'snap-data')],
    });
    await finish(setAmi);
    expect(truth.template.versions[1]?.volumes).toEqual([volume('/dev/xvda'), volume('/dev/sdf', 'snap-data')]);
  });

  it('is waited for when it refuses a second attaching or terminating, and changes its size once', async () => {
    const { truth, spare, poll, skip } = await lagging();
    Object.assign(truth, { min: 0, max: 9, holdSeconds: 60 });
    const id = spare();
    await attach(await getGroup('nodes'), id);
    await expect(attach(await getGroup('nodes'), id)).rejects.toThrow(NotYet);
    skip(10);
    await terminate(await poll(), 'i-1', true);
    await expect(terminate(await poll(), 'i-1', true)).rejects.toMatchObject({
      name: 'NotYet',
      message: expect.stringContaining('ScalingActivityInProgressFault'),
    });
    expect(truth.desired).toBe(2);
  });
});

describe('a replacement', () => {
  it('is not used before it has the tag that Run Command needs, nor given up when EC2 omits it again', async () => {
    const { cloud, truth, spare, poll, skip } = await lagging();
    truth.max = 3;
    const upgrade = upgradeWith({ instanceId: spare() });
    await expect(obtainReplacement(await poll(), upgrade)).rejects.toThrow("i-3 has yet to get its group's tags");
    skip(10);
    cloud.shown.instances.hold(cloud.instance('i-3'), 1, () => undefined);
    await expect(obtainReplacement(await poll(), upgrade)).rejects.toThrow(NotYet);
    skip(10);
    expect(await obtainReplacement(await poll(), upgrade)).toMatchObject({
      instance: { id: 'i-3' },
      lifecycle: 'InService',
    });
  });

  it('that is to be discarded is looked for over minutes, unless every launch was refused', async () => {
    const { run, poll } = await lagging();
    run.position.since = ago(600);
    await expect(instanceToDiscard(await poll(), upgradeWith({}, { since: ago(100) }))).rejects.toThrow(NotYet);
    expect(await instanceToDiscard(await poll(), upgradeWith({}, { since: ago(200) }))).toBeUndefined();
    expect(await instanceToDiscard(await poll(), upgradeWith({ tries: 3 }))).toBeUndefined();
  });

  it('that was just attached is not discarded before its group lists it', async () => {
    const { truth, spare, poll, skip } = await lagging();
    truth.max = 3;
    const upgrade = upgradeWith({ instanceId: spare(), attached: true });
    await attach(await getGroup('nodes'), 'i-3');
    await expect(instanceToDiscard(await poll(), upgrade)).rejects.toThrow('yet to list i-3');
    skip(10);
    expect(await instanceToDiscard(await poll(), upgrade)).toMatchObject({ id: 'i-3' });
  });
});

describe('an instance', () => {
  it('on standby is not taken for a replacement, and its termination does not lower the desired capacity', async () => {
    const { cloud, truth, poll } = await lagging();
    Object.assign(truth, { min: 0, desired: 1 });
    cloud.instance('i-2').isOnStandby = true;
    const upgrade = upgradeWith({}, { surge: false });
    const context = await poll();
    expect(() => claimLaunchedInstance(context, upgrade, { token: 'token', tries: 0, vacantSince: ago(0) })).toThrow(
      'has yet to launch',
    );
    await terminate(context, 'i-2', true);
    expect(truth.desired).toBe(1);
  });

  it('that its group has ended, and EC2 still shows, is not terminated again behind the group', async () => {
    const { cloud, poll, skip } = await lagging();
    cloud.delays.ec2 = 40;
    await terminate(await poll(), 'i-1', false);
    skip(10);
    await expect(terminate(await poll(), 'i-1', false)).rejects.toThrow('i-1 has left its group');
  });

  it('that a lifecycle policy retains is not waited for', async () => {
    const { truth, poll, skip } = await lagging();
    Object.assign(truth, { holdSeconds: 86_400, holdsAs: 'Terminating:Retained' });
    await terminate(await poll(), 'i-1', false);
    skip(10);
    const { instances, group } = await poll();
    expect([...instances.values()].filter((each) => isHeldByLifecycle(each, group))).toMatchObject([{ id: 'i-1' }]);
  });
});

describe('a target', () => {
  it('that the load balancer does not know yet is waited for, and a missing group is named', async () => {
    const { cloud, truth } = await lagging();
    const { id } = cloud.launch(truth, '1', {});
    await expect(register({ group: TargetGroupArn, id })).rejects.toThrow(NotYet);
    await expect(targetsOf('none')).rejects.toThrow(StepFailed);
  });

  it.each([
    ['unhealthy.draining', ['DeregisterTargets']],
    ['draining', []],
  ] as const)('in the state %s gets the calls %j', async (state, expected) => {
    const actions: unknown[] = [];
    answerWith(async (request, response) => {
      actions.push(new URLSearchParams(await text(request)).get('Action'));
      response.end('<DeregisterTargetsResponse><DeregisterTargetsResult/></DeregisterTargetsResponse>');
    });
    await deregister({ group: TargetGroupArn, id: 'i-1' }, state);
    expect(actions).toEqual(expected);
  });

  it("outside its group's VPC is registered again with its zone", async () => {
    const forms: URLSearchParams[] = [];
    const listed = '<Target><Id>10.9.0.1</Id><Port>6443</Port><AvailabilityZone>all</AvailabilityZone></Target>';
    answerWith(async (request, response) => {
      forms.push(new URLSearchParams(await text(request)));
      const action = forms.at(-1)?.get('Action');
      const result = `<TargetHealthDescriptions><member>${listed}</member></TargetHealthDescriptions>`;
      response.end(`<${action}Response><${action}Result>${result}</${action}Result></${action}Response>`);
    });
    for (const target of await targetsOf(TargetGroupArn)) await register(target);
    expect(forms[1]?.get('Targets.member.1.AvailabilityZone')).toBe('all');
  });
});

describe('a target group that is read stale', () => {
  const OTHER = TargetGroupArn.replace('/api/', '/other/');
  const groups = [TargetGroupArn, OTHER];
  const upgrade = upgradeWith({});

  /** i-1 is in the first of two groups. */
  async function balanced() {
    const aws = await lagging();
    aws.cloud.targets.set(OTHER, new Set());
    const groupsWith = (id: string) => groups.filter((arn) => aws.cloud.targets.get(arn)?.has(id));
    return { ...aws, groupsWith, context: await aws.poll() };
  }

  it('loses a worker that has only just returned, which goes back to no group that it was not in', async () => {
    const { context, skip, groupsWith } = await balanced();
    await expect(leaveBalancers(context, upgrade, groups)).rejects.toThrow(NotYet);
    skip(10);
    await rejoinBalancers(context, upgrade, groups);
    await leaveBalancers(context, upgrade, groups);
    expect(groupsWith('i-1')).toEqual([]);
    await rejoinBalancers(context, upgrade, groups);
    expect(groupsWith('i-1')).toEqual([TargetGroupArn]);
  });

  it('gets back a worker that it showed only at a later poll', async () => {
    const { context, skip, groupsWith } = await balanced();
    await register({ group: OTHER, id: 'i-1' });
    for (let polls = 0; polls < 2; polls++, skip(10))
      await expect(leaveBalancers(context, upgrade, groups)).rejects.toThrow(NotYet);
    expect(groupsWith('i-1')).toEqual([]);
    await rejoinBalancers(context, upgrade, groups);
    expect(groupsWith('i-1')).toEqual(groups);
  });

  it('loses a new control-plane node that is discarded just after it was registered', async () => {
    const { run, records, spare, poll, groupsWith } = await balanced();
    const model = { controlPlane: { targets: [{ group: TargetGroupArn, id: 'i-1', port: 6443 }] } } as ControlPlaneNode;
    Object.assign(records, { controlPlane: async () => [model] });
    run.settings = { ...run.settings, targetGroups: groups };
    const id = spare();
    const context = await poll();
    const instance = context.instances.get(id) ?? expect.unreachable();
    await expect(newNode.joinBalancers('cp4', instance, model)).rejects.toThrow('and saw unused');
    expect(groupsWith(id)).toEqual([TargetGroupArn]);
    await newNode.leaveBalancers(context, instance, id);
    expect(groupsWith(id)).toEqual([]);
    expect(groupsWith('i-1')).toEqual([TargetGroupArn]);
  });
});
