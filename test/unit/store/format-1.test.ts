/** format-1.jsonl has items that release 0.1.0 stored for simulated runs: one for each field that it was seen to write. */
import { readFileSync } from 'node:fs';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { expect, it } from 'vitest';
import type { Step } from '../../../core/procedures/steps.ts';
import { RECORDS, type RecordKind } from '../../../core/run/records.ts';
import { decrypt } from '../../../lambdas/clients/store/encryption.ts';
import { stepKey } from '../../../lambdas/clients/store/records.ts';
import { inMemoryTable } from './in-memory-table.ts';

const { runs, client, TableName } = await inMemoryTable();
const items = readFileSync(new URL('./format-1.jsonl', import.meta.url), 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line));

async function open(pk: string, sk: string) {
  const [[partition, id = ''], [kind = '', ...key]] = [pk.split('#'), sk.split('#')];
  if (partition === 'run')
    return kind in RECORDS ? runs.recordsOf(id).find(kind as RecordKind, key.join('#')) : runs.find(id);
  if (partition === 'open') return { runId: (await runs.openIds())[0] };
  if (partition === 'locks') return { runId: (await runs.latestIds())[0], revision: expect.any(Number) };
  const journal = runs.journalOf(id);
  if (kind === 'identity') return { uid: await journal.uid() };
  if (kind === 'snapshot') return { runId: await journal.runWithLatestSnapshot() };
  return kind === 'order' ? journal.findAction(key.join('#')) : (await journal.entries())[0];
}

it.each(items)('the item $sk opens with all its fields', async (Item) => {
  await DynamoDBDocument.from(client).put({ TableName, Item });
  const { pk, sk, format: _, ...fields } = Item;
  const opened = await open(pk, sk);
  if (pk === 'locks') expect(fields).toEqual(opened);
  else expect(opened).toMatchObject(fields);
  if (sk === 'plan#') expect((await runs.recordsOf(pk.slice(4)).plan())?.changes).not.toEqual([]);
  if (sk.startsWith('template#')) expect(await decrypt(fields.json)).toBe(fields.json);
});

it.each([
  ['has been lowered again', ['replace-pool', 'restore-scaling'], 0],
  ['is still raised', ['restore-scaling', 'replace-pool'], 1],
] as const)('a maximum size that %s is known for that by the steps', async (name, kinds, count) => {
  const records = runs.recordsOf(name);
  await records.put('headroom', 'workers', { group: 'workers', from: 2, last: 2, to: 3 });
  for (const [index, kind] of kinds.entries()) {
    const step: Step = { kind, phase: 'node', pool: kind === 'replace-pool' ? 'workers' : undefined };
    await records.put('step', stepKey(0, index), { step, direction: 'forward', index, seconds: 1 });
  }
  expect(await records.raisedMaximumSizes()).toHaveLength(count);
});
