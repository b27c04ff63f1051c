import { readFileSync } from 'node:fs';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EC2 } from '@aws-sdk/client-ec2';
import { Lambda } from '@aws-sdk/client-lambda';
import { SSM } from '@aws-sdk/client-ssm';
import { assert, describe, expect, it } from 'vitest';
import * as z from 'zod';
import { connect } from '../../cli/deployment.ts';
import { CLUSTER_TAG, RUN_TAG } from '../../core/api/tags.ts';
import { leaseFor } from '../../core/run/lease.ts';
import { needsToLaunch } from '../../local/iam/launches.ts';
import { allows, type Need, Statement } from '../../local/iam/policy.ts';
import { rolesIn } from '../../local/iam/roles.ts';
import { GROUPS, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { shapeOf } from '../scenarios/rig.ts';
import { verdictOn } from '../scenarios/second-judge.ts';
import { startPrivateCluster } from './private-cluster.ts';
import { rightsIn, shortName } from './rights.ts';

const { simulation, connection, folder, replank, begin, ask } = await startPrivateCluster();
const { template, iam } = simulation;
const { name: cluster, account, region } = SIMULATED;

const Managed = z.object({
  ManagedPolicyName: z.string().optional(),
  PolicyDocument: z.object({ Statement: z.array(Statement) }),
});
/** The app makes a policy of each grant. */
const people = template.all('AWS::IAM::ManagedPolicy', Managed).flatMap(({ ManagedPolicyName, PolicyDocument }) => {
  const [, id] = /^replank-(reader|planner|operator|approver)-/.exec(ManagedPolicyName ?? '') ?? [];
  return id ? { id, arn: `arn:aws:iam::${account}:role/${id}`, statements: PolicyDocument.Statement } : [];
});
const everyone = [...rolesIn(template), ...people];

function credentialsOf(name: string) {
  const role = everyone.find(({ id }) => shortName(id) === name);
  assert(role, name);
  return iam.assume(role);
}
const as = (name: string) => ({ ...simulation.config, credentials: credentialsOf(name) });

/** Each question that a test has asked of the policies. */
const asked = new Set<Need>();
function whoMay(...needs: Need[]) {
  for (const need of needs) asked.add(need);
  return everyone
    .flatMap(({ id, statements }) => (needs.every((need) => allows(statements, need)) ? shortName(id) : []))
    .sort();
}
const arn = (service: string, resource: string) => `arn:aws:${service}:${region}:${account}:${resource}`;
const first = (type: string, name = '') => {
  const found = template.all(type, z.object({})).find(({ id }) => shortName(id).endsWith(name));
  assert(found, name);
  return found;
};

describe('Run Command', () => {
  const send = (resource: string, context = {}) => ({ action: 'ssm:SendCommand', resource, context });
  const to = (tag?: string) => send(arn('ec2', 'instance/i-1'), { [`ssm:resourceTag/${CLUSTER_TAG}`]: tag });
  const join = send(arn('ssm', `document/${first('AWS::SSM::Document', 'join').id}`));

  it("takes only a stage's own documents, to instances of the deployment's clusters", () => {
    expect(whoMay(join, to(cluster))).toEqual(['replace', 'succession']);
    for (const need of [to(), to('another'), send(`arn:aws:ssm:${region}::document/AWS-RunShellScript`)])
      expect(whoMay(need)).toEqual([]);
    for (const action of ['ssm:CreateDocument', 'ssm:UpdateDocument', 'ssm:StartSession'])
      expect(whoMay({ ...join, action })).toEqual([]);
  });
});

describe("the cluster's tag", () => {
  const ours = { [CLUSTER_TAG]: cluster };
  const launch = (change = {}) =>
    needsToLaunch(SIMULATED, {
      template: { id: 'lt-1', tags: ours },
      role: `arn:aws:iam::${account}:role/simulated-node`,
      tags: { [RUN_TAG]: '1' },
      isSpot: true,
      ...change,
    });

  it('cannot be given at a launch, which takes a tagged template and a role of the settings', () => {
    expect(whoMay(...launch())).toEqual(['image', 'replace', 'succession']);
    for (const change of [
      { tags: ours },
      { tags: { [CLUSTER_TAG.toUpperCase()]: cluster } },
      { template: undefined },
      { template: { id: 'lt-2' } },
      { role: `arn:aws:iam::${account}:role/admin` },
    ])
      expect(whoMay(...launch(change)), JSON.stringify(change)).toEqual([]);
  });

  it("cannot be put on an instance, on a group, or in a stranger's template", () => {
    const context = { [`aws:ResourceTag/${CLUSTER_TAG}`]: cluster };
    const versions = { action: 'ec2:CreateLaunchTemplateVersion', resource: arn('ec2', 'launch-template/lt-1') };
    expect([whoMay({ ...versions, context }), whoMay(versions)]).toEqual([['image'], []]);
    for (const [action = '', resource = ''] of [
      ['ec2:CreateTags', 'instance/i-1'],
      ['ec2:CreateTags', 'launch-template/lt-1'],
      ['ec2:CreateLaunchTemplate', 'launch-template/*'],
      ['ec2:ModifyLaunchTemplate', 'launch-template/lt-1'],
      ['autoscaling:CreateOrUpdateTags', 'autoScalingGroup:1:autoScalingGroupName/a'],
      ['autoscaling:CreateAutoScalingGroup', 'autoScalingGroup:1:autoScalingGroupName/a'],
    ])
      expect(whoMay({ action, resource: arn(action.split(':')[0] ?? '', resource), context }), action).toEqual([]);
  });
});

it('a launch template without that tag is found by the plan, before a run is refused it', async () => {
  const { world } = await begin(shapeOf('single'));
  const { template } = world.cloud.group(GROUPS.workers);
  template.tags = {};
  expect((await ask({ to: TO, planOnly: true })).plan?.findings).toContainEqual(
    expect.objectContaining({ code: 'group-not-tagged', severity: 'blocker', subject: template.id }),
  );
});

it('only the approval function writes approvals, and only the dispatcher deletes, among the open runs', () => {
  const resource = first('AWS::DynamoDB::Table').arn;
  const who = (action: string, key: string) =>
    whoMay({ action: `dynamodb:${action}`, resource, context: { 'dynamodb:LeadingKeys': [key] } });
  expect(who('PutItem', 'approvals')).toEqual(['approve']);
  expect(who('PutItem', 'run#1')).not.toContain('approve');
  expect(who('DeleteItem', 'open')).toEqual(['dispatch']);
  for (const key of ['approvals', 'locks', 'run#1', 'cluster#a']) {
    for (const action of ['DeleteItem', 'UpdateItem', 'BatchWriteItem', 'PartiQLInsert'])
      expect(who(action, key), `${action} ${key}`).toEqual([]);
  }
});

it('iam-simulate gives the same answer to each of those questions, for every role', async () => {
  const disputed: string[] = [];
  for (const need of new Map([...asked].map((each) => [JSON.stringify(each), each])).values()) {
    for (const role of everyone) {
      const verdict = await verdictOn(role, need);
      const agrees = allows(role.statements, need) ? verdict === 'Allowed' : verdict.endsWith('Denied');
      if (!agrees) disputed.push(`${role.id} ${JSON.stringify(need)}: ${verdict}`);
    }
  }
  expect([asked.size > 0, disputed]).toEqual([true, []]);
});

it("the local endpoint refuses a role's call as AWS does, and goes by the cloud's tags", async () => {
  const { world } = await begin(shapeOf('single'));
  const [instance] = world.cloud.instancesIn(world.cloud.group(GROUPS.workers));
  assert(instance);
  const InstanceIds = [instance.id];
  const command = { InstanceIds, DocumentName: first('AWS::SSM::Document', 'clean').id, Parameters: {} };
  const send = () => new SSM(as('finish')).sendCommand(command);
  await expect(send()).rejects.toMatchObject({ name: 'InvalidParameters' });
  instance.tags = {};
  await expect(send()).rejects.toMatchObject({ name: 'AccessDeniedException' });
  await expect(new EC2(as('replace')).terminateInstances({ InstanceIds })).rejects.toMatchObject({
    name: 'UnauthorizedOperation',
  });
  await expect(new AutoScaling(as('drain')).describeAutoScalingGroups()).rejects.toMatchObject({
    name: 'AccessDenied',
  });
  const item = { TableName: first('AWS::DynamoDB::Table').id, Item: { pk: { S: 'approvals' }, sk: { S: 'a' } } };
  await expect(new DynamoDB(as('plan')).putItem(item)).rejects.toThrow('not authorized to perform: dynamodb:PutItem');
  expect(instance.state).toBe('running');
});

it('the reader, the planner, the operator and the approver can each do their own part, and need all that they are granted', async () => {
  await begin(shapeOf('single', { settings: { approval: { required: true } } }));
  const keys = Object.fromEntries(people.map(({ id }) => [id, credentialsOf(id)]));
  const exitOf = async (who: string, verb: string, ...words: string[]) => {
    const { exitCode, stderr } = await replank([verb, cluster, ...words], keys[who]);
    return /not authorized|may not/.test(stderr) ? 'refused' : exitCode;
  };
  const upgrade = ['--to', TO, '--yes'];

  for (const who of ['reader', 'approver']) {
    expect([await exitOf(who, 'apply', ...upgrade), await exitOf(who, 'doctor')]).toEqual(['refused', 'refused']);
  }
  expect([await exitOf('planner', 'plan', '--to', TO), await exitOf('planner', 'apply', ...upgrade)]).toEqual([
    0,
    'refused',
  ]);
  expect([await exitOf('operator', 'doctor'), await exitOf('operator', 'apply', ...upgrade)]).toEqual([0, 3]);
  const run = await connection.runs.lastOf(cluster);
  assert(run);
  const digest = ['--digest', (await connection.runs.recordsOf(run.id).plan())?.review?.digest ?? ''];
  const execution = `${first('AWS::StepFunctions::StateMachine').arn.replace('stateMachine', 'execution')}:1`;
  for (const { id } of people) {
    const looks = [['status'], ['history'], ['report', '--out', `${folder.path}/report.html`]];
    for (const [verb = '', ...words] of looks) expect(await exitOf(id, verb, ...words), `${id} ${verb}`).toBe(0);
    const [row] = JSON.parse((await replank(['inventory', '-ojson'], keys[id])).stdout).clusters;
    expect(row, id).toMatchObject({ version: expect.any(String), certificatesExpireAt: expect.any(String) });
    const place = { ...simulation.config, credentials: keys[id] };
    await (await connect(SIMULATED, place)).hasLostExecution({ ...run, state: 'running', lease: leaseFor(execution) });
    // It would name any approver that it liked.
    const forged = new Lambda(place).invoke({ FunctionName: first('AWS::Lambda::Function', 'approve').arn });
    await expect(forged).rejects.toMatchObject({ name: 'AccessDeniedException' });
  }
  for (const who of ['reader', 'planner', 'approver']) expect(await exitOf(who, 'abort')).toBe('refused');
  for (const who of ['reader', 'planner', 'operator']) expect(await exitOf(who, 'approve', ...digest)).toBe('refused');
  expect(await exitOf('operator', 'abort')).toBe(4);
  for (const { id } of people) expect(await exitOf(id, 'watch'), id).toBe(4);

  const plan = JSON.parse((await replank(['plan', cluster, '--to', TO, '--output=json'], keys.operator)).stdout);
  expect(await exitOf('approver', 'approve', '--plan', plan.planId, '--digest', plan.digest)).toBe(0);

  for (const person of people) {
    const needs = iam.usage().flatMap(({ role, needs }) => (role === person ? needs : []));
    const unused = rightsIn(person.statements).filter(({ covers }) => !needs.some(covers));
    expect(unused, person.id).toEqual([]);
  }
  expect(people).toHaveLength(4);
});

it('docs/security.md lists the actions of every role and grant', () => {
  const holders = new Map<string, Set<string>>();
  for (const { id, statements } of everyone) {
    for (const { name, action } of rightsIn(statements)) {
      const key = action.startsWith('dynamodb:') ? name : action;
      holders.set(key, (holders.get(key) ?? new Set()).add(shortName(id).replace(cluster, '').toLowerCase()));
    }
  }
  const actual = Object.fromEntries([...holders].map(([key, names]) => [key, [...names].sort()]));

  const functions = [...(holders.get('logs:PutLogEvents') ?? [])];
  const stages = functions.filter((name) => name !== 'relay' && name !== 'upgrade');
  const groups: Record<string, string[]> = { 'every function': functions, 'every stage': stages };
  const table = readFileSync('docs/security.md', 'utf8').split('## IAM actions')[1]?.split('\n## ')[0] ?? '';
  const documented = [...table.matchAll(/^\| (`.*?) \| (.*?) \|/gm)].flatMap(([, actions = '', who = '']) => {
    const [some = '', but = ''] = who.replaceAll('-', '').replace('state machine', 'upgrade').split(' but ');
    const names = some.split(', ').flatMap((name) => groups[name] ?? name);
    const service = /^`(\w+:)/.exec(actions)?.[1];
    return actions
      .replaceAll('`', '')
      .replace(' in ', ' ')
      .split(', ')
      .map((action) => [
        action.includes(':') ? action : service + action,
        names.filter((name) => !but.split(' and ').includes(name)).sort(),
      ]);
  });
  expect(Object.fromEntries(documented)).toEqual(actual);
});
