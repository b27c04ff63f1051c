import { existsSync, readFileSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';

const recipeOf = (path: string) => `${path}.recipe`;

/** Whether what is at `path` was built to the end, from this description of its contents. */
export const isBuiltFrom = (path: string, recipe: unknown) =>
  existsSync(path) && existsSync(recipeOf(path)) && readFileSync(recipeOf(path), 'utf8') === JSON.stringify(recipe);

export const noteRecipe = (path: string, recipe: unknown) => writeFile(recipeOf(path), JSON.stringify(recipe));

/** Builds `folder`, and again whenever its recipe changes. A build that is cut off is never taken for a finished one. */
export async function cached(folder: string, recipe: unknown, build: (draft: string) => Promise<void>) {
  if (isBuiltFrom(folder, recipe)) return folder;
  const draft = `${folder}.draft`;
  for (const each of [draft, folder]) await rm(each, { recursive: true, force: true });
  await mkdir(draft, { recursive: true });
  await build(draft);
  await rename(draft, folder);
  await noteRecipe(folder, recipe);
  return folder;
}
