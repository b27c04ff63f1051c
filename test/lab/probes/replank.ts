import { readFile, writeFile } from 'node:fs/promises';
import { expect, onTestFinished } from 'vitest';
import { parseDocument } from 'yaml';
import { replank } from '../commands.ts';
import { CLUSTER, CLUSTERS_FILE, TO } from '../layout.ts';

const start = (args: string[]) => replank([...args, '--output=json'], { reject: false });

async function command(args: string[], running = start(args)) {
  const { exitCode, stdout, stderr } = await running;
  if (!stdout) throw new Error(`replank ${args.join(' ')} exited with ${exitCode}:\n${stderr}`);
  if (args[0] === 'apply') console.log(stderr);
  return { exitCode, progress: String(stderr), ...JSON.parse(String(stdout)) };
}

export const plan = (to = TO, ...args: string[]) => command(['plan', CLUSTER, '--to', to, ...args]);
export const apply = (to = TO, ...args: string[]) => command(['apply', CLUSTER, '--to', to, '--yes', ...args]);

/** Starts an upgrade, and returns as soon as it reports that this step is done. */
export async function applyAsFarAs(step: string) {
  const args = ['apply', CLUSTER, '--to', TO, '--yes'];
  const running = start(args);
  const ended = command(args, running);
  const reached = new Promise((resolve) => {
    running.stderr?.on('data', (text) => new RegExp(`✓.*${step}`).test(String(text)) && resolve(true));
  });
  if ((await Promise.race([reached, ended])) !== true) throw new Error(`The run ended before "${step}".`);
  return { ended };
}

export const status = () => command(['status', CLUSTER]);
export const unlock = async () => String((await replank(['unlock', CLUSTER])).stdout);

/** Edits a YAML file until the test ends. */
export async function withValue(file: string, path: (string | number)[], value: unknown) {
  const original = await readFile(file, 'utf8');
  const document = parseDocument(original);
  document.setIn(path, value);
  await writeFile(file, String(document));
  onTestFinished(() => writeFile(file, original));
}

export const withSetting = (path: string[], value: unknown) =>
  withValue(CLUSTERS_FILE, ['clusters', CLUSTER, ...path], value);

/** After an upheaval, add-ons and mirror pods take a moment to be as the plan requires. */
export const untilPlannable = () =>
  expect
    .poll(async () => (await plan()).findings, { timeout: 240_000 })
    .not.toContainEqual(expect.objectContaining({ severity: 'blocker' }));
