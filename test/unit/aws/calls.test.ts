import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

/** The DynamoDB document client's commands are named differently from the API's actions. */
const ACTIONS: Record<string, string> = { Get: 'GetItem', Put: 'PutItem', Delete: 'DeleteItem', Update: 'UpdateItem' };

const imported = ['lambdas', 'cli']
  .flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(ROOT, folder, `${name}`)),
  )
  .filter((file) => file.endsWith('.ts'))
  .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(/^import ([^;]+) from '@aws-sdk\/(?:client|lib)-/gm)])
  .flatMap(([, names = '']) => (names.startsWith('type ') ? [] : names.replace(/[{}]/g, '').split(',')))
  .map((name) => name.trim())
  .filter((name) => name && !name.startsWith('type '));

const actionOf = (name: string) => /^(?:paginate(\w+)|(\w+)Command)$/.exec(name)?.slice(1).join('');

it('docs/aws-calls.md has a row for each call in the source, and for no other', () => {
  const made = imported.flatMap((name) => actionOf(name) ?? []).map((action) => ACTIONS[action] ?? action);
  const cells = [...readFileSync(join(ROOT, 'docs/aws-calls.md'), 'utf8').matchAll(/^\| (`[^|]+)\|/gm)];
  const listed = cells.flatMap(([, cell = '']) => cell.match(/(?<=`)[A-Z]\w+(?=`)/g) ?? []);
  expect(listed.sort()).toEqual([...new Set(made)].sort());
});

it('the source takes nothing from the SDK that would hide a call, such as a waiter or a client with methods', () => {
  expect(imported.filter((name) => !actionOf(name) && !/^\w+(Client|Exception)$/.test(name))).toEqual([]);
});
