import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

/** A folder that lasts as long as the test file. */
export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), 'replank-test-'));
  afterAll(() => rmSync(path, { recursive: true, force: true }));
  return {
    path,
    write(name: string, text: string) {
      writeFileSync(join(path, name), text);
      return join(path, name);
    },
  };
}
