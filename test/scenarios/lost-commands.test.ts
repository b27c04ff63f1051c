/** SSM may give up on a command, whether or not it has run, or deliver it minutes late. */
import { describe, expect, it } from 'vitest';
import type { Command } from '../../local/services/run-command.ts';
import { expectUpgraded, inClear, shapeOf, startRig } from './rig.ts';

const { agent, begin, upgrade, saboteur } = await startRig();

const LOST = { stdout: '', stderr: 'the agent went away' };
const changes = ({ source }: Command) => source?.parameters.FENCE !== undefined;

describe('a command that is lost', () => {
  it.each([
    ['before', 'upgrade'],
    ['after', 'upgrade'],
    ['after', 'self-hosted'],
  ] as const)('%s it ran is sent again, in %s', async (when, scenario) => {
    const lost = new Set<string>();
    agent.meddle = (faithful) => async (instanceId, command) => {
      const { step, parameters } = command.source ?? {};
      const key = `${instanceId} ${step} ${parameters?.OPERATION?.split('-', 2)}`;
      if (!changes(command) || lost.has(key)) return faithful(instanceId, command);
      lost.add(key);
      if (when === 'after') await faithful(instanceId, command);
      return LOST;
    };
    expectUpgraded(await upgrade(shapeOf(scenario, { workers: 0 })));
    expect(lost.size).toBeGreaterThan(15);
  });

  it.each([
    ['withhold', 'upgrade'],
    ['swap', 'upgrade'],
    ['upgrade_kubelet', 'upgrade'],
    ['dismiss_stand_in', 'self-hosted'],
  ] as const)('passes its gate again: %s', async (operation, scenario) => {
    const trial = await begin(shapeOf(scenario, { workers: 0 }));
    let sent = 0;
    agent.meddle = (faithful) => async (instanceId, command) => {
      if (command.source?.step !== operation || saboteur.step.includes(' back ') || sent++ > 0)
        return faithful(instanceId, command);
      trial.world.controlPlane.find(({ id }) => id !== instanceId)?.pods.delete('etcd');
      return LOST;
    };
    await trial.start();
    const { message, after } = await trial.end();
    expect(sent).toBe(1);
    expect(message).toMatch(/cp\d cannot be taken out of service: etcd is not healthy/);
    expect(after.broken).not.toContain('etcd lost quorum');
  });

  it('is sent again to a lone member that it had already stopped', async () => {
    const trial = await begin(shapeOf('single', { workers: 0 }));
    let swaps = 0;
    agent.meddle = (faithful) => async (instanceId, command) => {
      if (command.source?.step !== 'swap' || swaps++ > 0) return faithful(instanceId, command);
      await faithful(instanceId, command);
      const node = trial.world.machine(instanceId);
      node?.stop('etcd');
      node?.lastPlaced.set('etcd', undefined);
      node?.results.delete(`${trial.runId}/${command.source.parameters.OPERATION}`);
      return LOST;
    };
    await trial.start();
    expectUpgraded(await trial.end());
  });
});

it("a member's new peer URL is refused if it arrives after the run has gone back", async () => {
  const trial = await begin(shapeOf('plain-etcd', { workers: 0 }));
  let deliver: (() => Promise<{ stderr: string }>) | undefined;
  agent.meddle = (faithful) => async (instanceId, command) => {
    if (command.source?.step !== 'update_member' || deliver) return faithful(instanceId, command);
    deliver = () => faithful(instanceId, inClear(command));
    await trial.order('abort');
    return LOST;
  };
  let late: ReturnType<NonNullable<typeof deliver>> | undefined;
  saboteur.meanwhile = (step) => {
    if (step.includes('back rejoin-balancer')) late ??= deliver?.();
  };
  await trial.start();
  const { state, after } = await trial.end();
  expect([state, after.broken]).toEqual(['aborted', []]);
  expect((await late)?.stderr).toContain('Refused: this command has fencing number');
  expect(trial.world.etcd.listedPlain.size).toBe(3);
});
