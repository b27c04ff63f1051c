import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { assert, describe, expect, it } from 'vitest';
import type { Step } from '../../../core/procedures/steps.ts';
import type { Run } from '../../../core/run/run.ts';
import { inMemoryTable } from './in-memory-table.ts';

const { runs, createRun, client, TableName } = await inMemoryTable();

/** A run that took a cluster of its own, and is now in this state. */
async function holder(change: Partial<Run>) {
  const run = await createRun();
  await runs.takeCluster(run);
  return runs.update(run, change);
}
const claimAfter = async ({ request }: Run) => runs.takeCluster(await createRun(request.cluster));

describe('a cluster', () => {
  it.each([
    ['is new', async () => 'contested'],
    ['has had a run', async () => (await holder({ state: 'succeeded' })).request.cluster],
  ])('that %s goes to one of the runs that race for it, and the others learn which', async (_, prepare) => {
    const cluster = await prepare();
    const rivals = await Promise.all([1, 2, 3, 4, 5].map(() => createRun(cluster)));
    const claims = await Promise.all(rivals.map((run) => runs.takeCluster(run)));
    const winner = await runs.lastOf(cluster);
    expect(rivals).toContainEqual(winner);
    expect(claims).toEqual(
      rivals.map(({ id }) => (id === winner?.id ? { fence: expect.any(Number) } : { holder: winner })),
    );
  });

  it.each(['running', 'parked', 'halted'] as const)('stays with a run that is %s', async (state) => {
    const run = await holder({ state });
    expect(await claimAfter(run)).toEqual({ holder: run });
  });

  it.each(['succeeded', 'blocked', 'rolled-back', 'aborted'] as const)('is free once its run is %s', async (state) => {
    expect(await claimAfter(await holder({ state }))).toHaveProperty('fence');
  });

  it('may be taken again by its own run, which keeps no run from another cluster', async () => {
    expect(await runs.takeCluster(await holder({ state: 'running' }))).toHaveProperty('fence');
    expect(await runs.takeCluster(await createRun())).toHaveProperty('fence');
  });

  it("comes with a fence above the last run's and the step of a node's timer, whatever the clock says", async () => {
    const fence = 99_000_000_000;
    const claim = await claimAfter(await holder({ state: 'succeeded', fence }));
    assert('fence' in claim);
    expect(claim.fence).toBeGreaterThan(fence + 1);
  });
});

describe('a run', () => {
  it('is created once: a repeat gets the stored one', async () => {
    const run = await createRun();
    const running = await runs.update(run, { state: 'running' });
    expect(await runs.create(run)).toEqual(running);
  });

  it('refuses a write that is based on a stale read', async () => {
    const stale = await createRun();
    await runs.update(stale, { state: 'aborted' });
    await expect(runs.update(stale, { state: 'running' })).rejects.toThrow(`Run ${stale.id} changed between`);
    expect(await runs.find(stale.id)).toMatchObject({ state: 'aborted' });
  });

  it('in a format of a later replank is refused by name', async () => {
    const Item = { pk: { S: 'run#later' }, sk: { S: 'run' }, format: { N: '99' } };
    await client.send(new PutItemCommand({ TableName, Item }));
    await expect(runs.find('later')).rejects.toMatchObject({
      name: 'Refused',
      message: expect.stringMatching(/run#later run has format 99.*Upgrade replank/),
    });
  });
});

describe("a run's records", () => {
  it('keep the first word on how things were before a change', async () => {
    const records = runs.recordsOf('repeated');
    const first = { group: 'workers', processes: ['AZRebalance'] };
    await records.putOnce('suspension', 'workers', first);
    expect(await records.putOnce('suspension', 'workers', { ...first, processes: [] })).toEqual(first);
    expect(await records.list('suspension')).toEqual([first]);
  });

  it('list all its steps in order, over more than a page', async () => {
    const records = runs.recordsOf('long');
    const step: Step = { kind: 'set-image', phase: 'node', pool: 'p'.repeat(40_000) };
    await records.putSteps({ leg: 0, direction: 'forward' }, Array(30).fill(step), 1);
    await records.putSteps({ leg: 1, direction: 'back' }, [step], 0);
    const listed = await records.list('step');
    expect(listed.map(({ index }) => index)).toEqual([...Array.from({ length: 30 }, (_, index) => index + 1), 0]);
  });
});
