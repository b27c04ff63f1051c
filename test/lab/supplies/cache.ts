import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';

/** Builds `folder` once. A build that is cut off leaves nothing that could be taken for a finished one. */
export async function cached(folder: string, build: (draft: string) => Promise<void>) {
  if (existsSync(folder)) return folder;
  const draft = `${folder}.draft`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { recursive: true });
  await build(draft);
  await rename(draft, folder);
  return folder;
}
