import { afterAll, afterEach, expect } from 'vitest';
import { blockersIn } from '../../core/api/findings.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { Agent } from '../../local/services/run-command.ts';
import { SCENARIOS } from '../../local/simulator/scenarios.ts';
import { AMIS, ETCD_TO, FROM, type Shape, TO } from '../../local/simulator/shape.ts';
import type { World } from '../../local/simulator/world.ts';
import { Saboteur } from '../sweep/saboteur.ts';
import { startTrials, type Trial } from '../sweep/trial.ts';
import { secondOpinionOn } from './second-judge.ts';

export const OLD = ['3.5.16-0', FROM, FROM, FROM];
export const UPGRADED = [ETCD_TO, TO, TO, TO];

export const shapeOf = (name: keyof typeof SCENARIOS, more: Partial<Shape> = {}) => ({
  ...SCENARIOS[name].shape,
  workers: 1,
  ...more,
});

/** One simulation for a test file, with the means to make things go wrong in it. At its end, every call is judged again. */
export async function startRig() {
  const saboteur = new Saboteur();
  const agent: { meddle?: (faithful: Agent) => Agent } = {};
  const trials = await startTrials({
    gateway: saboteur.gateway,
    settled: saboteur.settled,
    agent: (faithful) => (instanceId, command) => (agent.meddle?.(faithful) ?? faithful)(instanceId, command),
  });
  saboteur.simulation = trials.simulation;
  afterEach(() => {
    saboteur.choose = () => undefined;
    saboteur.meanwhile = () => {};
    agent.meddle = undefined;
  });
  afterAll(async () => {
    await trials.simulation.close();
    expect((await secondOpinionOn(trials.simulation.iam)).disputed).toEqual([]);
  });

  /** Runs an upgrade to its end, and does something when it has got to a point. */
  async function upgradeWith(
    shape: Shape,
    point: RegExp,
    action: (trial: Trial) => unknown,
    request?: Partial<UpgradeRequest>,
  ) {
    const trial = await trials.begin(shape, request);
    let wasReached = false;
    saboteur.once(point, () => {
      wasReached = true;
      return action(trial);
    });
    await trial.start();
    const end = await trial.end();
    expect(wasReached).toBe(true);
    return { ...trial, ...end };
  }

  /** What stands in the way of a request, on a fresh cluster. */
  async function blockersOf(shape: Shape, request: Partial<UpgradeRequest> = {}, change?: (world: World) => unknown) {
    const { world } = await trials.begin(shape);
    change?.(world);
    const { plan } = await trials.ask({ to: TO, ...request, planOnly: true });
    return blockersIn(plan?.findings ?? []).map(({ id, message }) => `${id}: ${message}`);
  }
  return { ...trials, saboteur, agent, upgradeWith, blockersOf };
}

/** Everything is at the target, and the groups are as they were but for the AMI. */
export function expectUpgraded({ state, message, before, after }: Awaited<ReturnType<Trial['end']>>) {
  expect({ state, broken: after.broken, targets: after.targets }, message).toEqual({
    state: 'succeeded',
    broken: [],
    targets: before.targets,
  });
  for (const versions of Object.values(after.controlPlane)) expect(versions).toEqual(UPGRADED);
  expect(Object.values(after.nodes)).toEqual(Object.values(before.nodes).map(() => TO));
  // An empty group has no node to prove an AMI with.
  const [controlPlane, workers] = before.groups;
  expect(after.groups).toEqual([controlPlane, workers?.size[1] === 0 ? workers : { ...workers, ami: AMIS[TO] }]);
}

export const named = ({ machines }: World, wanted: string) =>
  machines.find(({ name }) => name === wanted) ?? expect.unreachable();

/** As a person would send it, so that its error is not encrypted. */
export const inClear = ({ source, ...command }: Parameters<Agent>[1]) => ({
  ...command,
  source: source && { ...source, parameters: { ...source.parameters, CALLERKEY: '' } },
});
