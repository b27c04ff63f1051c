/** What saves time must cost no safety. */
import { describe, expect, it } from 'vitest';
import { NLB } from '../../local/simulator/balancer.ts';
import { replacedControlPlane, TO } from '../../local/simulator/shape.ts';
import { DEFERRED } from '../../ssm/operations.ts';
import { expectUpgraded, shapeOf, startRig } from './rig.ts';

const { agent, upgrade, upgradeWith, begin, ask, saboteur, simulation } = await startRig();

/** Every command that reaches a node, with its exit code. */
function recordCommands() {
  const commands: { step?: string; node?: string; exitCode?: number; [parameter: string]: unknown }[] = [];
  agent.meddle = (faithful) => async (instanceId, command) => {
    const { step, parameters } = command.source ?? {};
    const entry = { step, node: simulation.world().machine(instanceId)?.name, ...parameters };
    commands.push(entry);
    const result = await faithful(instanceId, command);
    Object.assign(entry, { exitCode: result.exitCode });
    return result;
  };
  return commands;
}

describe('commands that are sent ahead', () => {
  it('are picked up by their steps, and not sent again', async () => {
    const commands = recordCommands();
    expectUpgraded(await upgrade(shapeOf('upgrade', { workers: 0 })));
    const changes = commands.filter(
      ({ node, step }) => node === 'cp2' && (step === 'swap' || step === 'restart_kubelet'),
    );
    expect(changes.slice(0, 3).map(({ UPGRADE, AFTER }) => [UPGRADE, AFTER])).toEqual([
      ['etcd', undefined],
      ['kube-apiserver', 'etcd'],
      ['kube-controller-manager kube-scheduler', 'kube-apiserver'],
    ]);
    expect(changes[3]).toMatchObject({ step: 'restart_kubelet', AFTER: 'kube-controller-manager kube-scheduler' });
    expect(commands.filter(({ step }) => step === 'snapshot')).toHaveLength(1);
  });

  it('include the gate of the first node, which is asked before its step begins', async () => {
    const asked: string[] = [];
    agent.meddle = (faithful) => (instanceId, command) => {
      if (command.source?.step === 'etcd_status') asked.push(saboteur.step);
      return faithful(instanceId, command);
    };
    expectUpgraded(await upgrade(shapeOf('upgrade', { workers: 0 })));
    expect(asked.find((step) => !step.includes('plan'))).toMatch(/forward (snapshot|rehearse)/);
  });

  it('are sent again in their turn if the node defers them', async () => {
    let deferred = 0;
    agent.meddle = (faithful) => async (instanceId, command) => {
      // Only the command that ends forwarding has a precondition in its own step too.
      const isInItsTurn = saboteur.step.includes('rejoin-balancer');
      if (!command.source?.parameters.AFTER || isInItsTurn) return faithful(instanceId, command);
      deferred++;
      return { exitCode: DEFERRED, stdout: '', stderr: 'Deferred' };
    };
    expectUpgraded(await upgrade(shapeOf('upgrade', { workers: 0 })));
    expect(deferred).toBe(12);
  });

  it('start nothing on top of a component that keeps exiting', async () => {
    const commands = recordCommands();
    const { state, before, after } = await upgrade(shapeOf('upgrade', { broken: [`cp2/kube-apiserver:${TO}`] }));
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
    const controllers = commands.filter(({ UPGRADE }) => String(UPGRADE).includes('kube-scheduler'));
    expect(controllers.map(({ exitCode }) => exitCode)).toEqual([DEFERRED]);
  });

  it('are left unsent once the run has been told to go back', async () => {
    const commands = recordCommands();
    const { state, before, after } = await upgradeWith(
      shapeOf('upgrade', { workers: 0 }),
      /upgrade-etcd cp2: SendCommand swap/,
      ({ order }) => order('rollback'),
    );
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
    expect(commands.flatMap(({ UPGRADE }) => UPGRADE ?? [])).toEqual(['etcd']);
  });

  it('start no API server before a lone member is proven', async () => {
    const commands = recordCommands();
    expectUpgraded(await upgrade(shapeOf('single')));
    expect(commands.filter(({ AFTER }) => AFTER === 'etcd')).toEqual([]);
  });

  it('include the checks before a rollback stops a node that already forwards', async () => {
    const sent: string[] = [];
    agent.meddle = (faithful) => (instanceId, command) => {
      if (saboteur.step.includes('back leave-balancer cp2')) sent.push(command.source?.step);
      return faithful(instanceId, command);
    };
    const { state } = await upgrade(shapeOf('upgrade', { workers: 0, broken: [`cp2/kube-apiserver:${TO}`] }));
    expect(state).toBe('rolled-back');
    expect(new Set(sent)).toEqual(new Set(['start_forwarding', 'etcd_status', 'witness']));
  });

  it('never decide whether etcd can go back', async () => {
    const looks: string[] = [];
    agent.meddle = (faithful) => (instanceId, command) => {
      if (command.source?.step === 'etcd_status') looks.push(saboteur.step);
      return faithful(instanceId, command);
    };
    expect((await upgrade(shapeOf('rollback', { workers: 0 }))).state).toBe('rolled-back');
    expect(new Set(looks.filter((step) => step.includes('back upgrade-etcd')).map((step) => step.slice(-3)))).toEqual(
      new Set(['cp2', 'cp3']),
    );
  });

  it('do not let a node leave its load balancer on an answer from before a soak', async () => {
    const trial = await begin(shapeOf('upgrade', { workers: 0, settings: { gates: { soakSeconds: 60 } } }));
    const redirected: string[] = [];
    let hasBroken = false;
    saboteur.meanwhile = (step, effect) => {
      if (effect === 'SendCommand start-forwarding' && step.includes('forward')) redirected.push(step.slice(-3));
      if (hasBroken || !step.includes('leave-balancer cp3')) return;
      hasBroken = true;
      trial.world.controlPlane[0]?.pods.delete('etcd');
    };
    await trial.start();
    expect((await trial.end()).message).toContain('cp3 cannot be taken out of service');
    expect(new Set(redirected)).toEqual(new Set(['cp2']));
  });
});

describe('a cluster that relies on health checks', () => {
  const settings = { leaveBalancerBy: 'health-checks' } as const;

  function recordLeaving() {
    const steps = new Set<string>();
    saboteur.meanwhile = (step, effect) => void (effect === 'DeregisterTargets' && steps.add(step));
    return steps;
  }

  it('is upgraded with every node registered throughout', async () => {
    const left = recordLeaving();
    const trial = await upgrade(shapeOf('upgrade', { settings, balancer: NLB }));
    expectUpgraded(trial);
    expect([...left]).toEqual([]);
    expect(trial.world.balancer.misroutedSeconds).toBeGreaterThan(0);
  });

  it('is rolled back as any other', async () => {
    const { state, before, after } = await upgrade(shapeOf('rollback', { settings, balancer: NLB }));
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
  });

  it('still deregisters a node that is replaced', async () => {
    const left = recordLeaving();
    const { state, after } = await upgrade(
      shapeOf('upgrade', { settings: { ...settings, ...replacedControlPlane(1) } }),
    );
    expect([state, after.broken, left.size]).toEqual(['succeeded', [], 3]);
  });

  it('still deregisters a self-hosted API server', async () => {
    const { state, after, world } = await upgrade(shapeOf('self-hosted', { workers: 0, settings, balancer: NLB }));
    expect([state, after.broken, world.balancer.misroutedSeconds]).toEqual(['succeeded', [], 0]);
  });

  it('is warned while its API servers stop at once', async () => {
    await begin(shapeOf('upgrade', { settings }));
    const codes = async () => (await ask({ to: TO, planOnly: true })).plan?.findings.map(({ code }) => code);
    expect(await codes()).toContain('no-shutdown-delay');
    await ask({ configuration: { apiServer: { extraArgs: { 'shutdown-delay-duration': '25s' } } } });
    expect(await codes()).not.toContain('no-shutdown-delay');
  });
});

it('a cluster that deregisters sends no connection to an API server that is down, however slow its load balancer', async () => {
  const trial = await upgrade(shapeOf('upgrade', { balancer: NLB, settings: { leaveBalancerBy: 'deregistering' } }));
  expectUpgraded(trial);
  expect(trial.world.balancer.misroutedSeconds).toBe(0);
});
