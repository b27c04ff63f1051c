import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { FINDINGS } from '../../../core/api/findings.ts';

/** Those of the lab do not count, since CI does not run them. */
const FOLDERS = ['test/unit', 'test/scenarios'];

/** A check's file may have the name of its code, so what a test imports does not count either. */
const wordsIn = (file: string) =>
  readFileSync(file, 'utf8')
    .replace(/\bfrom '[^']*'/g, '')
    .split(/[^\w-]+/);

it('every code of a finding is named by a test that CI runs', () => {
  const tests = FOLDERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)),
  ).filter((file) => file.endsWith('.test.ts') && !file.endsWith('every-code.test.ts'));
  const named = new Set(tests.flatMap(wordsIn));
  expect(Object.keys(FINDINGS).filter((code) => !named.has(code))).toEqual([]);
});
