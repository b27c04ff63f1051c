import { describe, expect, it, onTestFinished } from 'vitest';
import { STATE_CHANGED, StateChangedEvent } from '../../core/api/state-changes.ts';
import type { Run } from '../../core/run/run.ts';
import { FROM, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { expectUpgraded, OLD, startRig, UPGRADED } from './rig.ts';

const { simulation, connection, sfn, begin, upgrade, ask, saboteur, agent } = await startRig();
const { runs, send } = connection;
const { clock } = simulation;
const cluster = SIMULATED.name;
const LONE = { controlPlanes: 1, workers: 0 };
const GUARDED = { ...LONE, settings: { approval: { required: true, validFor: '1h' } } };

const digestOf = async ({ id }: Run) => (await runs.recordsOf(id).plan())?.review?.digest ?? '';
const approve = async (run: Run, more = {}) =>
  connection.approve({ cluster, runId: run.id, digest: await digestOf(run), ...more });
const refusalsOf = async ({ id }: Run) =>
  (await runs.journalOf(cluster).entries(id)).filter(({ kind }) => kind === 'refusal').map(({ text }) => text);

/** A daily window that opens this many minutes from now. */
function windowIn(minutes: number, duration: string) {
  const opensAt = new Date(Math.floor(clock.now() / 60_000 + minutes) * 60_000);
  const cron = `${opensAt.getUTCMinutes()} ${opensAt.getUTCHours()} * * *`;
  return { opensAt, maintenance: { timeZone: 'UTC', windows: [{ cron, duration }] } };
}

describe('an approval', () => {
  it("is waited for, names IAM's caller, wakes the run, and is good once", async () => {
    const heard: StateChangedEvent['detail'][] = [];
    onTestFinished(
      simulation.onEvent(
        (event) => event['detail-type'] === STATE_CHANGED && heard.push(StateChangedEvent.parse(event).detail),
      ),
    );
    const trial = await upgrade(GUARDED);
    const { run, before } = trial;
    expect(trial).toMatchObject({ state: 'parked', run: { reason: 'awaiting-approval' }, after: before });

    await trial.order('resume');
    expect(await trial.end()).toMatchObject({ run: { reason: 'awaiting-approval' }, after: before });
    await expect(approve(run, { digest: `sha256:${'0'.repeat(64)}` })).rejects.toThrow('does not have the digest');
    await expect(approve(run, { by: 'somebody else' })).rejects.toThrow('malformed');
    await expect(approve(run, { version: 2 })).rejects.toThrow('unknown version');

    const { by } = await approve(run);
    const ended = await trial.end();
    expect(ended).toMatchObject({ state: 'succeeded', run: { approval: { by } }, after: { broken: [] } });
    await expect(approve(run)).rejects.toThrow('is not waiting for an approval');
    expect(await refusalsOf(run)).toHaveLength(2);
    expect(heard.map(({ sequence, state, reason, needsPerson }) => [sequence, state, reason, needsPerson])).toEqual([
      [1, 'queued', 'requested', false],
      [2, 'running', 'started', false],
      [3, 'parked', 'awaiting-approval', true],
      [4, 'running', 'resume-ordered', false],
      [5, 'parked', 'awaiting-approval', true],
      [6, 'running', 'resume-ordered', false],
      [7, 'succeeded', 'upgraded', false],
    ]);
    expect(heard[2]?.consoleUrl).toMatch(new RegExp(`^https://console.aws.amazon.com/states/.*:${run.id}$`));

    // An equal cluster has an equal plan. This time it comes from the console.
    const again = await begin(GUARDED);
    const [{ stateMachineArn } = {}] = (await sfn.listStateMachines({})).stateMachines ?? [];
    await sfn.startExecution({ stateMachineArn, input: JSON.stringify({ cluster, to: TO, id: again.requestId }) });
    expect(await again.end()).toMatchObject({
      state: 'parked',
      message: expect.stringContaining(`used by run ${run.id}`),
      after: before,
    });
    expect(await refusalsOf(await again.current())).toEqual([expect.stringContaining('used by run')]);
  });

  it('is of no use once it has expired, or the plan has changed', async () => {
    const trial = await begin({ ...GUARDED, workers: 1 });
    const { run: plan } = await ask({ to: TO, planOnly: true });
    await approve(plan);
    await clock.leap(3601);
    await trial.start();
    const expired = await trial.end();
    expect(expired).toMatchObject({
      state: 'parked',
      message: expect.stringContaining('expired at'),
      after: trial.before,
    });
    await expect(approve(plan)).rejects.toThrow('expired at');

    trial.world.shape = { ...trial.world.shape, settings: { ...GUARDED.settings, backupRetentionDays: 1 } };
    await approve(expired.run);
    expect(await trial.end()).toMatchObject({
      message: expect.stringContaining('no longer the one'),
      after: trial.before,
    });
  });
});

it('an approval lasts until a distant window, and does not cover settings that are deployed in mid-run', async () => {
  const { opensAt, maintenance } = windowIn(600, '1h');
  const settings = { ...GUARDED.settings, maintenance };
  const trial = await upgrade({ controlPlanes: 3, workers: 0, settings });
  await approve(trial.run);
  expect((await trial.end()).run.reason).toBe('window-closed');
  saboteur.once(/upgrade-etcd cp2/, () => trial.order('pause'));
  await clock.leap((opensAt.getTime() - clock.now()) / 1000);
  const { run, after } = await trial.end();
  expect([run.reason, after.controlPlane.cp2]).toEqual(['pause-ordered', UPGRADED]);

  trial.world.shape = { ...trial.world.shape, settings: { ...settings, backupRetentionDays: 1 } };
  await trial.order('resume');
  expect(await trial.end()).toMatchObject({ run: { reason: 'awaiting-approval' }, after });
});

describe('a window', () => {
  it('is waited for, lets the current node be finished when it closes, and is ignored by a rollback', async () => {
    const { opensAt, maintenance } = windowIn(120, '10m');
    const trial = await upgrade({ controlPlanes: 3, workers: 0, settings: { maintenance } });
    expect(trial).toMatchObject({ run: { awaiting: { opensAt: opensAt.toISOString() } }, after: trial.before });

    // Four minutes of the window are left. The first API server is so slow to stop that the window closes meanwhile.
    const closesAt = opensAt.getTime() + 600_000;
    agent.meddle = (faithful) => async (instanceId, command) => {
      if (command.source?.step === 'withhold') await clock.after(Math.max(0, closesAt - clock.now()) / 1000);
      return faithful(instanceId, command);
    };
    await clock.leap((closesAt - clock.now()) / 1000 - 240);
    const half = await trial.end();
    expect(half).toMatchObject({ state: 'parked', run: { reason: 'window-closed' } });
    expect(half.after).toEqual({ ...trial.before, controlPlane: { cp1: OLD, cp2: UPGRADED, cp3: OLD } });

    await trial.order('rollback');
    expect(await trial.end()).toMatchObject({ state: 'rolled-back', after: trial.before });
  });

  it('wakes no run that has been paused, and can be ignored on record', async () => {
    const { maintenance } = windowIn(60, '10m');
    const trial = await upgrade({ ...LONE, workers: 1, settings: { maintenance } });
    await trial.order('pause');
    await clock.leap(3600 - 300);
    expect(await trial.end()).toMatchObject({ run: { reason: 'pause-ordered', position: { leg: 0 } } });
    await clock.leap(3600);
    expect(await trial.order('resume', { ignoreWindows: true })).toMatchObject({ amendment: { ignoreWindows: true } });
    expectUpgraded(await trial.end());
  });
});

it('a channel asks once for the newest patch, however many sweeps see its time', async () => {
  const { cron } = windowIn(3, '10m').maintenance.windows[0] ?? expect.unreachable();
  await begin({ ...LONE, settings: { channel: { to: 'patch', cron } } });
  const seen = new Set<string | undefined>();
  for (let minute = 0; minute < 6; minute++) {
    await clock.skip(60);
    await expect.poll(() => simulation.isBusy(0), { timeout: 60_000 }).toBe(false);
    const run = await runs.lastOf(cluster);
    if (run?.requestedBy === 'channel') seen.add(`${run.id} ${run.to} ${run.reason}`);
  }
  expect([...seen]).toEqual([expect.stringContaining(` ${FROM} up-to-date`)]);
});

it('an event of an unknown version is refused in the journal of the run that holds its cluster', async () => {
  const { run, end } = await upgrade({ ...GUARDED, from: 'v1.32.3' });
  await send({ id: 'later', 'detail-type': 'Abort Requested', detail: { cluster, version: 2 } } as never);
  expect((await end()).state).toBe('parked');
  expect(await refusalsOf(run)).toEqual([expect.stringMatching(/unknown version.*reads version 1, and not 2/)]);
});
