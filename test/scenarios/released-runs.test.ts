/** Runs that release 0.1.0 stored are shown and continued by today's CLI and stack. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { GROUPS, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { startTrials, stateOf, type Trials } from '../sweep/trial.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';
import { type Fixture, loadStorage, loadWorld, readFixture } from './released/load.ts';
import { expectUpgraded, OLD, UPGRADED } from './rig.ts';

const FIXTURES = ['control-plane', 'pool', 'soak', 'finished'] as const;

// Snapshots expire, so the test starts an hour after the fixtures were made, whatever today's date is.
const now = Math.max(...FIXTURES.map((name) => readFixture(name).savedAt)) + 3_600_000;
vi.useFakeTimers({ toFake: ['Date'], now, shouldAdvanceTime: true });

let trials: Trials;

/** A stack refuses to start two executions of one name, so a run can be loaded into each stack only once. */
async function startStack() {
  trials = await startTrials();
  const { endpoint, credentials } = trials.simulation.config;
  vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
  vi.stubEnv('AWS_ACCESS_KEY_ID', credentials.accessKeyId);
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', credentials.secretAccessKey);
  return trials.simulation.close;
}

const folder = scratchFolder();
const entry = `{ account: "${SIMULATED.account}", region: ${SIMULATED.region}, kubeconfigSecret: k }`;
vi.stubEnv('REPLANK_CLUSTERS', folder.write('clusters.yaml', `clusters:\n  simulated: ${entry}`));

const replank = (verb: string, ...words: string[]) => commandLine(verb, 'simulated', ...words);
async function json(verb: string, ...words: string[]) {
  const { stdout, stderr } = await replank(verb, ...words, '-ojson');
  return JSON.parse(stdout || expect.fail(stderr));
}

async function load(name: (typeof FIXTURES)[number]) {
  const fixture = readFixture(name);
  // A fixture records no kubelet settings, and its ConfigMap and nodes have none of those that `stateOf` reads.
  fixture.seen.kubeletSettings = Array(1 + Object.keys(fixture.seen.nodes).length).fill(undefined);
  const { world, before, wait } = await trials.begin(fixture.shape);
  loadWorld(world, fixture);
  await loadStorage(trials.simulation, fixture);
  // Today's scheduled sweep sees the run before any operator does, and must leave the cluster as it is.
  await wait(60);
  expect(stateOf(world)).toEqual(fixture.seen);

  /** Runs a command until the run ends, and then gives Auto Scaling time to act on what it finds. */
  async function command(verb: string, ...words: string[]) {
    const summary = await json(verb, ...words);
    await wait(120);
    return { ...summary, before, after: stateOf(world) };
  }
  return { ...fixture, world, command };
}

/** Checks what `status`, `history` and `report` say of a run. `summary` is a part of the JSON of `status`. */
async function expectShown({ runId }: Fixture, summary: { state: string; [key: string]: unknown }, next: string[]) {
  const status = await json('status');
  expect(status).toMatchObject({ runId, to: TO, snapshots: [{ id: runId }], ...summary });
  expect(status.next.map(({ command }: { command: string }) => command.split(' ')[1])).toEqual(next);

  const page = join(folder.path, `${runId}.html`);
  const [screen, history] = [await replank('status'), await replank('history')];
  const report = await replank('report', '--out', page);
  expect([screen, history, report].map(({ exitCode }) => exitCode)).toEqual([0, 0, 0]);
  expect(history.stdout).toMatch(/swap on cp\d/);
  for (const text of [screen.stdout, history.stdout, readFileSync(page, 'utf8')]) {
    expect(text).toContain(runId);
    expect(text).toContain(summary.state);
  }
}

describe('a run that release 0.1.0 stored', () => {
  beforeAll(startStack);

  it('is shown and resumed when it is parked in the control plane', async () => {
    const run = await load('control-plane');
    expect(run.seen.controlPlane).toEqual({ cp1: OLD, cp2: UPGRADED, cp3: OLD });
    const summary = { state: 'parked', reason: 'pause-ordered', changed: [expect.stringContaining('cp2')] };
    await expectShown(run, summary, ['resume', 'rollback', 'abort']);
    expectUpgraded(await run.command('resume'));
  });

  it('is shown and resumed when it is parked in a pool, and uses the replacement that it had launched', async () => {
    const run = await load('pool');
    const summary = {
      state: 'parked',
      reason: 'step-failed',
      nodes: [{ name: 'w2' }],
      unsettled: [expect.stringContaining(GROUPS.workers)],
    };
    // The release kept no record of the API objects that it changed, so the run cannot be rolled back.
    await expectShown(run, summary, ['resume', 'abort']);
    const end = await run.command('resume');
    expectUpgraded(end);
    expect(Object.keys(end.after.nodes)).toEqual(['cp1', 'w3', 'w4']);
  });

  it('is shown and committed when it is in a reversible soak', async () => {
    const run = await load('soak');
    await expectShown(run, { state: 'parked', reason: 'soaking' }, ['commit', 'rollback']);
    const end = await run.command('commit', '--yes');
    expectUpgraded(end);
    expect(end.after.objects.configuration).not.toContain('emulated');
  });

  it('is shown and restored from its snapshot when it has finished', async () => {
    const run = await load('finished');
    await expectShown(run, { state: 'succeeded', reason: 'upgraded' }, ['report']);
    const { state, message, before, after } = await run.command('restore', '--yes');
    // The components keep their versions. The API objects are the snapshot's, and every later write is lost.
    expect({ state, after }, message).toEqual({
      state: 'restored',
      after: { ...run.seen, objects: before.objects, broken: ['an acknowledged write was lost'] },
    });
  });
});

describe('a rollback of a run that release 0.1.0 stored', () => {
  beforeAll(startStack);

  it.each(['control-plane', 'soak'] as const)(
    'puts back the manifests that the release backed up: %s',
    async (name) => {
      const run = await load(name);
      const { state, message, before, after } = await run.command('rollback', '--yes');
      expect({ state, after }, message).toEqual({
        state: 'rolled-back',
        after: { ...before, objects: run.seen.objects },
      });

      const backups = run.machines.flatMap(({ backups }) => Object.values(backups).map(({ text }) => text));
      const manifests = run.world.controlPlane.flatMap(({ pods }) => [...pods.values()].map(({ text }) => text));
      expect(backups).toHaveLength(4);
      expect(manifests).toEqual(expect.arrayContaining(backups));
    },
  );
});
