/** A control-plane node stays in its load balancer while its API server restarts, or says why it cannot. */
import { describe, expect, it } from 'vitest';
import { NLB } from '../../local/simulator/balancer.ts';
import { FIRST_PATCH, type Shape, TO } from '../../local/simulator/shape.ts';
import type { Trial } from '../sweep/trial.ts';
import { shown, warning } from '../unit/plan/findings.ts';
import { expectUpgraded, named, shapeOf, startRig } from './rig.ts';

const { agent, begin, ask, upgrade, upgradeWith, saboteur, simulation, connection } = await startRig();

const behindNlb = (more: Partial<Shape> = {}) => shapeOf('upgrade', { workers: 0, balancer: NLB, ...more });

/** The nodes that are deregistered from now on, each time that one is. */
function recordDeregistrations() {
  const steps = new Set<string>();
  saboteur.choose = (step, effect) => void (effect === 'DeregisterTargets' && steps.add(step));
  return () => [...steps].map((step) => step.slice(-3));
}

const stepsOf = ({ runId }: Trial) => connection.runs.recordsOf(runId).list('step');

describe('behind a Network Load Balancer', () => {
  it('no node leaves, no connection goes to a stopped API server, and the whole run takes minutes', async () => {
    const deregistered = recordDeregistrations();
    const trial = await upgrade(behindNlb());
    expectUpgraded(trial);
    expect([deregistered(), trial.world.balancer.misroutedSeconds]).toEqual([[], 0]);
    const waits = (await stepsOf(trial)).filter(({ step }) => step.kind.endsWith('-balancer'));
    expect(waits).toHaveLength(12);
    expect(Math.max(...waits.map(({ seconds = Infinity }) => seconds))).toBeLessThan(NLB.registering);
    expect(trial.world.controlPlane.map(({ forwarding }) => forwarding)).toEqual([undefined, undefined, undefined]);
  });

  it.each(['cp1', 'cp2', 'cp3'])("etcd's leadership moves only twice in a whole run, from %s", async (leader) => {
    const trial = await begin(behindNlb());
    trial.world.etcd.leader = named(trial.world, leader);
    const moves = new Set<string>();
    agent.meddle = (faithful) => (instanceId, command) => {
      if (command.source?.step === 'move_leader') moves.add(saboteur.step);
      return faithful(instanceId, command);
    };
    await trial.start();
    expectUpgraded(await trial.end());
    expect(moves.size).toBe(2);
  });

  it('a rollback forwards too, and leaves no node forwarding', async () => {
    const deregistered = recordDeregistrations();
    const { state, before, after, world } = await upgrade(behindNlb({ broken: [`cp3/kube-apiserver:${TO}`] }));
    expect({ state, after }).toEqual({ state: 'rolled-back', after: before });
    expect([deregistered(), world.balancer.misroutedSeconds]).toEqual([[], 0]);
    expect(world.controlPlane.map(({ forwarding }) => forwarding)).toEqual([undefined, undefined, undefined]);
  });

  it('a node whose forwarding has broken since the plan is deregistered before its API server stops', async () => {
    const deregistered = recordDeregistrations();
    const trial = await upgradeWith(behindNlb(), /suspend-scaling/, ({ world }) => {
      world.shape = { ...world.shape, obstaclesToForwarding: { cp2: 'bypasses-netfilter' } };
    });
    expectUpgraded(trial);
    expect([deregistered(), trial.world.balancer.misroutedSeconds]).toEqual([['cp2', 'cp2'], 0]);
    expect((await stepsOf(trial)).map(({ note }) => note)).toContainEqual(
      expect.stringMatching(/^deregistered, since it could not forward: .* bypasses netfilter/),
    );
  });

  it('a node that has rebooted since it began to forward does so again before its API server stops', async () => {
    let reboots = 0;
    agent.meddle = (faithful) => (instanceId, command) => {
      const { forwarding } = simulation.world().machine(instanceId) ?? {};
      if (forwarding && /withhold|upgrade_kubelet/.test(command.source?.step ?? '')) {
        forwarding.unit = undefined;
        reboots++;
      }
      return faithful(instanceId, command);
    };
    const trial = await upgrade(behindNlb());
    expectUpgraded(trial);
    expect([reboots >= 6, trial.world.balancer.misroutedSeconds]).toEqual([true, 0]);
  });

  it('a node whose SSM agent dies as it forwards does not keep the others from going back', async () => {
    let isSilent = false;
    agent.meddle = (faithful) => (instanceId, command) => {
      const isCp3 = simulation.world().machine(instanceId)?.name === 'cp3';
      isSilent ||= isCp3 && saboteur.step.includes('stop-api-server cp3');
      return isCp3 && isSilent ? Promise.resolve({ stdout: '', stderr: '' }) : faithful(instanceId, command);
    };
    const { after, before, message } = await upgrade(behindNlb());
    expect(isSilent).toBe(true);
    expect([after.broken, after.controlPlane.cp3], message).toEqual([[], before.controlPlane.cp3]);
  });

  it('the rollback of a resumed run redirects the traffic of a node whose kubelet an earlier attempt upgraded', async () => {
    const shape = behindNlb({ externalEtcd: { version: '3.5.30' } });
    const trial = await upgradeWith(shape, /upgrade-kubelet cp1/, ({ order }) => order('pause'));
    saboteur.once(/upgrade-kubelet cp2/, () => trial.order('pause'));
    await trial.order('resume').then(trial.end);
    const { state, after, world } = await trial.order('rollback').then(trial.end);
    expect([state, after, world.balancer.misroutedSeconds]).toEqual(['rolled-back', trial.before, 0]);
  });

  it('a node that cannot forward leaves once for a patch, whose kubelet restarts no static pod', async () => {
    const deregistered = recordDeregistrations();
    const trial = await upgrade(behindNlb({ from: FIRST_PATCH, obstaclesToForwarding: { cp3: 'guards-port' } }));
    expect([trial.state, trial.after.broken, deregistered()]).toEqual(['succeeded', [], ['cp3']]);
    expect([named(trial.world, 'cp3').kubelet, trial.world.balancer.misroutedSeconds]).toEqual([TO, 0]);
  });
});

describe('the plan', () => {
  const planFor = async (shape: Shape, request = {}) => {
    await begin(shape);
    return (await ask({ to: TO, planOnly: true, ...request })).plan ?? expect.unreachable();
  };

  it('names each node that cannot forward, with the cause, and allows for the time', async () => {
    const obstaclesToForwarding = { cp1: 'guards-port', cp2: 'drops-packets', cp3: 'bypasses-netfilter' } as const;
    const [forwarded, deregistered] = [await planFor(behindNlb()), await planFor(behindNlb({ obstaclesToForwarding }))];
    const ofForwarding = ({ findings }) => findings.filter(({ code }) => code === 'cannot-forward').map(shown);
    expect(ofForwarding(forwarded)).toEqual([]);
    expect(ofForwarding(deregistered)).toEqual([
      warning('cannot-forward:cp1', ['will be deregistered', 'guards port 6443'], 'leaveBalancerBy'),
      warning('cannot-forward:cp2', 'a connection from cp3 got no answer', 'leaveBalancerBy'),
      warning('cannot-forward:cp3', 'bypasses netfilter', 'leaveBalancerBy'),
    ]);
    expect(deregistered.estimate?.seconds).toBeGreaterThan((forwarded.estimate?.seconds ?? Infinity) + 6 * 400);
  });

  it('keeps a node in service for a kubelet setting, unless that setting may restart its static pods', async () => {
    const redirections = async (kubelet: object) => {
      const trial = await upgrade(behindNlb(), { to: undefined, configuration: { kubelet } });
      return [trial.state, (await stepsOf(trial)).filter(({ step }) => step.kind === 'leave-balancer').length];
    };
    expect(await redirections({ maxPods: 50 })).toEqual(['succeeded', 0]);
    expect(await redirections({ featureGates: { PodLevelResources: true } })).toEqual(['succeeded', 3]);
  });
});
