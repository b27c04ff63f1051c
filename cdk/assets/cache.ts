import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';

function filesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isDirectory()) return found ? [path] : [];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesAt(join(path, name)));
}

/** A digest of the names and contents of these files, and of all that is in these folders. */
export function digestOf(root: string, paths: string[]) {
  const hash = createHash('sha256');
  for (const file of paths.flatMap((path) => filesAt(join(root, path))))
    hash.update(`\0${relative(root, file)}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

/** The folder for a key in a cache that holds one entry. Making this entry deletes the entries of other keys. */
export function entryOf(cache: string, key: string) {
  const name = createHash('sha256').update(key).digest('hex').slice(0, 16);
  const folder = join(cache, name);
  return {
    folder,
    exists: () => existsSync(folder),
    /** Creates the entry atomically. Another process may be creating the same entry, in its own temporary folder. */
    make(fill: (draft: string) => void) {
      mkdirSync(cache, { recursive: true, mode: 0o700 });
      for (const other of readdirSync(cache))
        if (!other.startsWith(name)) rmSync(join(cache, other), { recursive: true, force: true });
      const draft = mkdtempSync(`${folder}.draft-`);
      try {
        fill(draft);
        renameSync(draft, folder);
      } catch (error) {
        rmSync(draft, { recursive: true, force: true });
        if (!existsSync(folder)) throw error;
      }
    },
  };
}
