import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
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

describe('a stored run', () => {
  async function storedWith(change: (run: Run) => object) {
    const run = await createRun();
    const Item = {
      ...JSON.parse(JSON.stringify({ ...run, ...change(run) })),
      pk: `run#${run.id}`,
      sk: 'run',
      format: 1,
    };
    await DynamoDBDocument.from(client).put({ TableName, Item });
    return { run, opened: await runs.find(run.id) };
  }

  it('opens with a setting that has been removed, and with values that are no longer valid input', async () => {
    const retired = { retired: true, backupRetentionDays: 9999, onFailure: 'page-somebody' };
    const { opened } = await storedWith(({ settings, request }) => ({
      settings: { ...settings, ...retired },
      request: { ...request, to: 'latest', retired: true },
      intent: { to: 'latest' },
    }));
    expect(opened).toMatchObject({ settings: retired, request: { to: 'latest' }, intent: { to: 'latest' } });
  });

  it('gets the defaults of settings that were added after it was stored, at any depth', async () => {
    const { run, opened } = await storedWith(({ settings: { kubeconfigSecret } }) => ({
      settings: { kubeconfigSecret, timeouts: { drainSeconds: 20 }, pools: { a: { autoScalingGroup: 'g' } } },
    }));
    expect(opened?.settings).toMatchObject({
      approval: { required: false, validFor: run.settings.approval.validFor },
      timeouts: { drainSeconds: 20, componentSeconds: 240 },
      pools: { a: { autoScalingGroup: 'g', maxSurge: 1, amis: {} } },
    });
  });

  it.each([
    ['upgrade', {}, []],
    ['plan', { planOnly: true }, []],
    ['diagnose', { diagnoseOnly: true }, []],
    ['restore', {}, ['resume-ordered', 'restore-ordered', 'step-failed']],
    ['upgrade', {}, ['restore-ordered', 'step-failed', 'resume-ordered']],
  ])('of release 0.1.0 has the kind %s, with the request %o and the changes %o', async (kind, more, reasons) => {
    const { opened } = await storedWith(({ request, changes: [first] }) => ({
      kind: undefined,
      request: { ...request, ...more },
      changes: reasons.map((reason) => ({ ...first, reason })),
    }));
    expect(opened?.kind).toBe(kind);
  });
});
