import { afterEach, describe, expect, it, vi } from 'vitest';
import type { Step } from '../../../core/procedures/steps.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { leaseFor } from '../../../core/run/lease.ts';
import { decide } from '../../../lambdas/intake/decide/decide.ts';
import { perform } from '../../../lambdas/runtime/stage.ts';
import { done, type StepFunction, waiting } from '../../../lambdas/runtime/step.ts';
import { inMemoryTable } from '../store/in-memory-table.ts';

const { runs, createRun } = await inMemoryTable();

const drainOf = (name: string): Step => ({ kind: 'drain', phase: 'node', node: { name, instanceId: `i-${name}` } });

/** Only the date is false: timers run as ever. */
const letPass = (seconds: number) => void vi.setSystemTime(Date.now() + seconds * 1000);
afterEach(() => void vi.useRealTimers());

/** A run that is to drain w1 and then w2, with 900 seconds for each. */
async function draining() {
  const created = await createRun();
  const { id } = await runs.update(created, {
    state: 'running',
    lease: leaseFor('ours'),
    position: { ...created.position, step: drainOf('w1') },
  });
  await runs
    .recordsOf(id)
    .putSteps(created.position, [drainOf('w1'), drainOf('w2'), { kind: 'finish', phase: 'wrap-up' }], 0);
  const input = { execution: 'ours', state: { runId: id, leg: 0, index: 0 } } as const;
  const drained: unknown[] = [];
  const drain: StepFunction = async ({ step }) => {
    drained.push(step.node?.name);
    return done();
  };
  const stored = async () => (await runs.find(id)) ?? expect.unreachable();
  return { input, drain, drained, stored, at: (index: number) => ({ ...input, state: { ...input.state, index } }) };
}

describe('a step', () => {
  it('is not repeated when its answer is lost, and the next is neither begun nor skipped', async () => {
    const { input, drain, drained, at } = await draining();
    const next = { index: 1, next: 'drain', subject: 'w2', waiting: false };
    expect(await perform({ drain }, runs, input)).toMatchObject(next);
    expect(await perform({ drain }, runs, input)).toMatchObject(next);
    expect(drained).toEqual(['w1']);
    expect(await perform({ drain }, runs, at(1))).toMatchObject({ next: 'finish' });
    expect(drained).toEqual(['w1', 'w2']);
  });

  it('is not done out of turn, whatever the input says', async () => {
    const { drain, drained, at } = await draining();
    expect(await perform({ drain }, runs, at(1))).toMatchObject({ index: 0, subject: 'w1' });
    expect(drained).toEqual([]);
  });

  it('is refused to another execution, and to its own once the run has ended', async () => {
    const { input, drain, drained, stored } = await draining();
    const refusal = (message: string) => ({ name: 'Refused', message: `Run ${input.state.runId} ${message}` });
    await expect(perform({ drain }, runs, { ...input, execution: 'theirs' })).rejects.toMatchObject(
      refusal('does not belong to this execution.'),
    );
    await runs.update(await stored(), { state: 'aborted' });
    await expect(perform({ drain }, runs, input)).rejects.toMatchObject(refusal('is aborted.'));
    expect(drained).toEqual([]);
  });

  it('masks what looks secret in a log that it quotes', async () => {
    const { input, stored } = await draining();
    const log = 'cannot connect with password=hunter2';
    const masked = 'cannot connect with password=<masked>';
    const waited = await perform({ drain: async () => ({ ...waiting(log), atRest: true }) }, runs, input);
    expect(JSON.stringify([waited, await stored()])).not.toContain('hunter2');
    await expect(perform({ drain: () => Promise.reject(new StepFailed(log)) }, runs, input)).rejects.toThrow(masked);
    expect((await stored()).position).toMatchObject({ waitingFor: masked, error: masked });
  });

  it('does not revive a run that was ended while it worked', async () => {
    const { input, stored } = await draining();
    const drain: StepFunction = async ({ run }) => {
      await runs.update(run, { state: 'aborted' });
      return done();
    };
    await expect(perform({ drain }, runs, input)).rejects.toThrow('changed between reading and writing');
    expect(await stored()).toMatchObject({ state: 'aborted', position: { index: 0 } });
  });

  it('is tried again after a passing fault, but not after it has failed', async () => {
    const [faulted, failed] = [await draining(), await draining()];
    const throwing = (error: Error) => ({ drain: () => Promise.reject(error) });
    await expect(perform(throwing(new Error('reset')), runs, faulted.input)).rejects.toThrow('reset');
    await expect(perform(throwing(new StepFailed('hopeless')), runs, failed.input)).rejects.toThrow('hopeless');

    await perform({ drain: faulted.drain }, runs, faulted.input);
    await expect(perform({ drain: failed.drain }, runs, failed.input)).rejects.toThrow('hopeless');
    expect([faulted.drained, failed.drained]).toEqual([['w1'], []]);
  });
});

describe('a step that waits', () => {
  const REASON = 'the budget web allows no eviction';
  const waitingFor = (seconds: number, progress?: number) => ({
    async drain() {
      letPass(seconds);
      return waiting(REASON, progress);
    },
  });

  /** As the state machine does. A step that is stuck has the run look for an API outage now and then. */
  async function look(steps: Parameters<typeof perform>[0], input: Parameters<typeof perform>[2]) {
    const progress = await perform(steps, runs, input);
    return progress.next === 'decide' ? decide(runs, input) : progress;
  }

  it('hands its reason to the state machine and the operator, until it is done', async () => {
    const { input, drain, stored } = await draining();
    const notYet = async () => {
      letPass(60);
      throw new NotYet(REASON);
    };
    expect(await look({ drain: notYet }, input)).toMatchObject({
      index: 0,
      waiting: true,
      waitingFor: REASON,
    });
    expect((await stored()).position.waitingFor).toBe(REASON);
    expect(await perform({ drain }, runs, input)).toMatchObject({ index: 1, waiting: false });
  });

  it('times out over several invocations, and the run says what it waited for', async () => {
    const { input, stored } = await draining();
    await look(waitingFor(500), input);
    await expect(perform(waitingFor(500), runs, input)).rejects.toMatchObject({ name: 'StepFailed' });
    await decide(runs, input);
    expect((await stored()).errors).toEqual([`Drain (w1) failed. Timed out after 900 s: ${REASON}`]);
  });

  it('times out only once its progress has stopped', async () => {
    const { input } = await draining();
    for (const progress of [1, 2, 3, 3]) await look(waitingFor(500, progress), input);
    await expect(perform(waitingFor(500, 3), runs, input)).rejects.toThrow('Timed out after 900 s');
  });
});

it('turns back once for one failure, and halts with both errors if going back fails too', async () => {
  const { input, stored } = await draining();
  const failing = (leg: number, Cause: string) => ({
    ...input,
    state: { ...input.state, leg, caught: { Error: 'Lambda.Unknown', Cause } },
  });
  const { fence } = await stored();

  await decide(runs, failing(0, 'first'));
  expect(await decide(runs, failing(0, 'first'))).toMatchObject({ direction: 'back', index: 0 });
  expect((await stored()).fence).toBeGreaterThan(fence);

  expect(await decide(runs, failing(1, 'second'))).toMatchObject({ next: 'finish' });
  expect(await stored()).toMatchObject({
    errors: ['Drain (w1) failed. Lambda.Unknown: first', 'Restore Auto Scaling failed. Lambda.Unknown: second'],
    outcome: { state: 'halted', message: expect.stringContaining('a person is needed') },
  });
});
