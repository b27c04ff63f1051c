/** `replank doctor` against the synthesized roles. With REPLANK_SWEEP=all, every right is taken from every role that has it. */
import { assert, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { checkConnection } from '../../cli/doctor/connection.ts';
import { checksFor, tryRole } from '../../cli/doctor/roles.ts';
import type { Check } from '../../core/api/diagnosis.ts';
import type { ClusterResources } from '../../core/api/role-check.ts';
import { callRoleCheck } from '../../lambdas/clients/aws/role-check.ts';
import type { Role } from '../../local/iam/roles.ts';
import { WITH_HOOKS } from '../../local/simulator/scenarios.ts';
import {
  AMI_PARAMETERS,
  GROUPS,
  replacedControlPlane,
  SIMULATED,
  settingsFor,
  TARGET_GROUP,
  withPool,
} from '../../local/simulator/shape.ts';
import { secondOpinionOn } from '../scenarios/second-judge.ts';
import { stateOf } from '../sweep/trial.ts';
import { startPrivateCluster } from './private-cluster.ts';
import { rightsIn } from './rights.ts';

const WORKERS_TARGETS = TARGET_GROUP.replace('/simulated/', '/workers/');
const SHAPE = {
  controlPlanes: 1,
  workers: 1,
  settings: {
    ...withPool({ targetGroups: [WORKERS_TARGETS], amis: `resolve:ssm:${AMI_PARAMETERS}/{minor}` }),
    ...replacedControlPlane(1),
    ...WITH_HOOKS.settings,
  },
};
const { simulation, connection, agent, begin, replank } = await startPrivateCluster({
  pools: settingsFor(SHAPE).pools,
});
const { iam, template } = simulation;

const roles = new Map(
  template
    .all('AWS::Lambda::Function', z.object({ FunctionName: z.string().optional(), Role: z.string() }))
    .flatMap(({ FunctionName, Role }) => {
      const name = FunctionName?.split('replank-check-')[1];
      return name ? [[name, iam.roleOf(Role)] as const] : [];
    }),
);

async function freshCluster() {
  const trial = await begin(SHAPE);
  trial.world.cloud.targets.set(WORKERS_TARGETS, new Set());
  return trial;
}

async function doctor() {
  const { exitCode, stdout, stderr } = await replank(['doctor', SIMULATED.name, '--output=json']);
  assert(stdout, stderr);
  const { checks }: { checks: Check[] } = JSON.parse(stdout);
  return { exitCode, checks, notOk: checks.filter(({ state }) => state !== 'ok') };
}

/** Returns the way to give it back. */
function takeAway(role: Role, { denial }: ReturnType<typeof rightsIn>[number]) {
  const { statements } = role;
  iam.setStatements(role, [...statements, denial]);
  return () => iam.setStatements(role, statements);
}

function takeAwayForTest(name: string, right: string) {
  const role = roles.get(name) ?? expect.unreachable();
  onTestFinished(takeAway(role, rightsIn(role.statements).find((each) => each.name === right) ?? expect.unreachable()));
}

/** docs/deploying.md gives the reason for each. */
const UNTRIED = [
  /^\S+ (logs|kms):/,
  /^dispatch sqs:/,
  /^(replace|succession) (ec2:TerminateInstances|autoscaling:TerminateInstanceInAutoScalingGroup)$/,
];
const rights = [...roles].flatMap(([name, role]) =>
  rightsIn(role.statements)
    .map((right) => ({ name, role, right, title: `${name} ${right.name}` }))
    .filter(({ title }) => !UNTRIED.some((pattern) => pattern.test(title))),
);

describe('a sound deployment', () => {
  let seen: Awaited<ReturnType<typeof doctor>>;
  let states: ReturnType<typeof stateOf>[];
  const onNodes: string[] = [];
  beforeAll(async () => {
    const { world, before } = await freshCluster();
    agent.meddle = (faithful) => (instanceId, command) => {
      if (command.source && !command.source.parameters.DRYRUN) onNodes.push(command.source.step);
      return faithful(instanceId, command);
    };
    seen = await doctor();
    agent.meddle = undefined;
    await simulation.clock.skip(120);
    states = [before, stateOf(world)];
  });

  it("passes every check, and is told Run Command's delay", () => {
    expect([seen.exitCode, seen.notOk]).toEqual([0, []]);
    expect(seen.checks.map(({ name }) => name).slice(-4)).toEqual(['workflow', 'permissions', 'bucket', 'run-command']);
    expect(seen.checks.at(-1)?.detail).toMatch(/takes [23]\.\d s/);
  });

  it('is left as it was, with no script run on a node and no run that holds the cluster', async () => {
    expect(states[1]).toEqual(states[0]);
    expect([onNodes, await connection.runs.lastOf(SIMULATED.name)]).toEqual([[], undefined]);
  });

  it('has had every right of every role used, but for those that cannot be tried', () => {
    const usedBy = (role: Role) =>
      iam.usage().flatMap((each) => (each.role === role && each.holder?.includes('RoleChecks') ? each.needs : []));
    expect(rights.filter(({ role, right }) => !usedBy(role).some(right.covers)).map(({ title }) => title)).toEqual([]);
  });

  it('has made no call that iam-simulate would deny', async () => {
    const { judged, disputed } = await secondOpinionOn(iam);
    expect([disputed, judged > rights.length]).toEqual([[], true]);
  });
});

describe('a role that lacks one right', () => {
  let resources: ClusterResources;
  beforeAll(async () => {
    await freshCluster();
    resources = await callRoleCheck(connection.lambda, 'doctor', 'find-resources', { cluster: SIMULATED.name });
  });

  // The role with the fewest rights is the quickest to check.
  const quickest = rights.toSorted((a, b) => rightsIn(b.role.statements).length - rightsIn(a.role.statements).length);
  const oneOfEach = [...new Map(quickest.map((each) => [each.right.action, each])).values()];

  it.each(process.env.REPLANK_SWEEP === 'all' ? rights : oneOfEach)(
    'is named: $title',
    async ({ name, role, right }) => {
      onTestFinished(takeAway(role, right));
      const checks = checksFor('permissions', await tryRole(connection.lambda, name, resources), '');
      expect(checks).toContainEqual({
        name: 'permissions',
        state: 'failed',
        detail: expect.stringMatching(new RegExp(`^The role of ${name} is denied .*${right.action.replace('*', '')}`)),
        remedy: expect.stringContaining('service control policy'),
      });
    },
  );

  it('that Lambda needs to read the queue is named once the request has not been taken in three minutes', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const neverRead = {
      requireAllowed: connection.requireAllowed,
      send: async () => {},
      runs: { find: async () => void vi.setSystemTime(Date.now() + 100_000) },
    };
    expect(await checkConnection(neverRead as never, SIMULATED.name, [])).toMatchObject([
      { name: 'workflow', state: 'failed', remedy: expect.stringContaining('sqs:ReceiveMessage') },
    ]);
  });
});

it('a request is not sent where it would be waited for in vain', async () => {
  await freshCluster();
  takeAwayForTest('dispatch', 'states:StartExecution');
  takeAwayForTest('snapshot', 's3:PutObject');
  const { exitCode, notOk } = await doctor();
  expect([exitCode, notOk]).toMatchObject([
    3,
    [
      { name: 'workflow', state: 'skipped', detail: expect.stringContaining('dispatch') },
      {
        name: 'permissions',
        state: 'failed',
        detail: expect.stringContaining('dispatch is denied states:StartExecution'),
      },
      { name: 'bucket', state: 'failed', detail: expect.stringContaining('snapshot is denied s3:PutObject') },
    ],
  ]);
});

it("a right that doctor's own role needs to find the cluster's resources is named", async () => {
  await freshCluster();
  takeAwayForTest('doctor', 'ec2:DescribeInstances');
  expect((await doctor()).notOk).toMatchObject([
    { name: 'workflow', state: 'skipped' },
    { name: 'permissions', state: 'failed', detail: expect.stringContaining('ec2:DescribeInstances') },
  ]);
});

it('an instance role that the settings do not name is named, with the setting to correct', async () => {
  const { world } = await freshCluster();
  world.cloud.group(GROUPS.controlPlane).instanceRole = 'masters';
  const resources = await callRoleCheck(connection.lambda, 'doctor', 'find-resources', { cluster: SIMULATED.name });
  expect(checksFor('permissions', await tryRole(connection.lambda, 'succession', resources), '')).toMatchObject([
    { detail: expect.stringMatching(/iam:PassRole.*role\/masters/), remedy: expect.stringContaining('"instanceRole"') },
  ]);
});
