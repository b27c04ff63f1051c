import { describe, expect, it } from 'vitest';
import { ServiceError } from '../../local/service-error.ts';
import { FROM, GROUPS, TO, withPool } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { upgrade, upgradeWith, begin, saboteur, agent } = await startRig();
const SINGLE = shapeOf('single');
const named = ({ machines }: World, wanted: string) =>
  machines.find(({ name }) => name === wanted) ?? expect.unreachable();

function failOperation(operation: string, stderr: string, isOn = (_instanceId: string) => true) {
  agent.meddle = (faithful) => async (instanceId, command) =>
    command.source?.step === operation && isOn(instanceId)
      ? { exitCode: 1, stdout: '', stderr }
      : faithful(instanceId, command);
}

describe('a reset that fails', () => {
  const FULL = 'cat: write error: No space left on device';

  it('does not stop the termination', async () => {
    failOperation('reset', FULL);
    expectUpgraded(await upgrade(SINGLE));
  });

  it('leaves the Node until a lifecycle hook has let the instance end', async () => {
    failOperation('reset', FULL);
    const trial = await begin(SINGLE);
    trial.world.cloud.group(GROUPS.workers).holdSeconds = 600;
    const ranAtDeletion: boolean[] = [];
    saboteur.meanwhile = (_, effect) =>
      effect.startsWith('DELETE /api/v1/nodes/w1') && ranAtDeletion.push(named(trial.world, 'w1').running);
    await trial.start();
    expectUpgraded(await trial.end());
    expect(ranAtDeletion).toEqual([false]);
  });

  it('does stop it if the node turns out to run the control plane', async () => {
    failOperation('reset', 'Refused: this node runs etcd, so it is no worker.');
    const { state, world } = await upgrade(SINGLE);
    expect([state, named(world, 'w1').running]).toEqual(['halted', true]);
  });
});

it('nodes whose drains end together are all reset, and SSM throttles few of those commands', async () => {
  const settings = withPool({ maxSurge: 20 });
  const trial = await begin({ controlPlanes: 1, workers: 21, spareReplicas: 60, settings });
  const { throttle } = trial.world;
  const { admits } = throttle;
  let throttled = 0;
  throttle.admits = (action) => {
    const isAdmitted = admits(action);
    if (!isAdmitted && action === 'SendCommand' && saboteur.step.includes('replace-pool')) throttled++;
    return isAdmitted;
  };
  const reset = new Set<string>();
  agent.meddle = (faithful) => async (instanceId, command) => {
    const result = await faithful(instanceId, command);
    if (command.source?.step === 'reset' && result.exitCode === 0) reset.add(instanceId);
    return result;
  };
  await trial.start();
  const { state, message } = await trial.end();
  expect([state, reset.size], message).toEqual(['succeeded', 21]);
  expect(throttled).toBeLessThan(3);
});

describe('an error from AWS', () => {
  const refuse = (world: World, refused: string, error: () => Error | undefined) => {
    world.cloud.admits = (action) => {
      const thrown = action === refused && error();
      if (thrown) throw thrown;
      return true;
    };
  };

  it('fails the node at once, by its name, if it is AccessDenied', async () => {
    const { state, message, run } = await upgradeWith(SINGLE, /replace-pool: RunInstances/, ({ world }) =>
      refuse(world, 'AttachInstances', () => new ServiceError('AccessDenied', 'not authorized', 403)),
    );
    expect(state).toBe('parked');
    expect(message).toContain('w1: AccessDenied: not authorized');
    expect(Date.parse(run.endedAt ?? '') - Date.parse(run.createdAt)).toBeLessThan(600_000);
  });

  it("is waited out if it is throttling that outlasts the SDK's retries", async () => {
    let calls = 0;
    const trial = await upgradeWith(SINGLE, /replace-pool: RunInstances/, ({ world }) =>
      refuse(world, 'AttachInstances', () =>
        calls++ < 12 ? new ServiceError('Throttling', 'Rate exceeded') : undefined,
      ),
    );
    expectUpgraded(trial);
  });
});

it('a node that cannot be put back does not keep the others from it', async () => {
  const settings = withPool({
    strategy: 'in-place',
    maxSurge: undefined,
    maxUnavailable: 2,
    amis: undefined,
    instanceRole: undefined,
  });
  const trial = await begin({
    ...SINGLE,
    workers: 4,
    spareReplicas: 8,
    settings,
    broken: [`w2/kubelet:${TO}`, `w3/kubelet:${TO}`],
  });
  const { world } = trial;
  agent.meddle = (faithful) => async (instanceId, command) => {
    if (command.source?.step !== 'restore_kubelet') return faithful(instanceId, command);
    if (instanceId === named(world, 'w2').id) return { exitCode: 1, stdout: '', stderr: 'No space left on device' };
    await world.clock.after(60);
    return faithful(instanceId, command);
  };
  await trial.start();
  const { state, message, after } = await trial.end();
  expect([state, after.nodes.w3, after.nodes.w4], message).toEqual(['halted', FROM, FROM]);
  expect(message).toContain('w2: restore-kubelet failed on w2: No space left on device');
});

describe.each([
  ['the control plane', /forward check-health/, /forward commit/],
  ['a pool', /replace-pool: DELETE/, /replace-pool: RunInstances/],
])('the soak of %s', (_, soakBegins, nextChange) => {
  const SOAKING = { ...SINGLE, workers: 3, spareReplicas: 6, settings: { gates: { soakSeconds: 200 } } };

  /** Makes w3 not Ready in each of these spans of seconds, counted from the soak's beginning. */
  async function soakWith(spans: [from: number, until: number][]) {
    const trial = await begin(SOAKING);
    const { clock } = trial.world;
    let [began, ended] = [0, 0];
    saboteur.meanwhile = (step, effect) => {
      if (began && nextChange.test(`${step}: ${effect}`)) ended ||= clock.now();
      if (began || !soakBegins.test(`${step}: ${effect}`)) return;
      began = clock.now();
      const kubelet = (kubeletRuns: boolean) => () => {
        trial.world.invariants.allowDisruption();
        Object.assign(named(trial.world, 'w3'), { kubeletRuns });
      };
      for (const [from, until] of spans) {
        void clock.after(from).then(kubelet(false));
        void clock.after(until).then(kubelet(true));
      }
    };
    await trial.start();
    return { ...(await trial.end()), seconds: (ended - began) / 1000 };
  }

  it('begins again after a red gate', async () => {
    const trial = await soakWith([[50, 150]]);
    expectUpgraded(trial);
    expect(trial.seconds).toBeGreaterThanOrEqual(350);
  });

  it('fails if the gates keep flapping', async () => {
    const { state, message } = await soakWith(
      Array.from({ length: 12 }, (_, index) => [index * 120 + 50, index * 120 + 100]),
    );
    expect(state).toBe('parked');
    expect(message).toContain(
      "flapping: in 1000 s they have not stayed green for the soak's 200 s. Now w3 is not Ready, and 1 more like it.",
    );
  });
});
