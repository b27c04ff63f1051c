import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { reportPage } from '../../cli/report/page.ts';
import { type RunDetails, readRunDetails } from '../../cli/run/details.ts';
import { nextFor } from '../../cli/run/next.ts';
import { screenOf } from '../../cli/run/screen.ts';
import { type Summary, summaryOf } from '../../cli/run/summary.ts';
import { whyActionRefused } from '../../core/api/operator-actions.ts';
import { hasEnded, type Run } from '../../core/run/run.ts';
import type { StateInterval } from '../../core/run/state-intervals.ts';
import { ETCD_TO, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { pointCommandAt } from './command-environment.ts';
import { shapeOf, startRig } from './rig.ts';

const { simulation, connection, saboteur, begin } = await startRig();
const { runs } = connection;
const folder = pointCommandAt(simulation);
const { account, region } = SIMULATED;
afterEach(() => void vi.restoreAllMocks());

const PLACE = `account ${account}, ${region}`;
const replank = (verb: string, ...words: string[]) => commandLine(verb, 'simulated', ...words);
const json = async (verb: string, ...words: string[]) => JSON.parse((await replank(verb, ...words, '-ojson')).stdout);
const latest = async () => (await runs.lastOf('simulated')) ?? expect.fail('There is no run.');

/** How long a simulated run takes depends on the machine's load, so the only limit is the one on a test that hangs. */
const HUNG_MS = 600_000;
vi.setConfig({ testTimeout: HUNG_MS });
const until = <T>(look: () => T | Promise<T>) => vi.waitUntil(look, { timeout: HUNG_MS, interval: 200 });

async function report(...words: string[]) {
  const file = join(folder.path, 'report.html');
  expect(await replank('report', '--out', file, ...words)).toMatchObject({ exitCode: 0, stdout: `${file}\n` });
  return readFileSync(file, 'utf8');
}

let parked: { summary: Summary; details: RunDetails };
let firstRun: string;

describe('an upgrade that needs an approval, and is paused in its pool', () => {
  it('parks, and says what to type', async () => {
    await begin({ controlPlanes: 1, workers: 2, settings: { approval: { required: true } } });
    const { exitCode, stderr } = await replank('apply', '--to', TO, '--yes');
    expect(exitCode).toBe(3);
    expect(stderr).toMatch(new RegExp(`^Applying to simulated, in ${PLACE}.*Next:\\s+replank approve simulated`, 's'));
    expect((await replank('status')).stdout).toMatch(
      /^simulated to v1\.34\.3: parked\. The plan has to be approved\. The cluster is as it was before the run\.\n.*Waits for +an approval.*Changed +nothing\n/s,
    );
    const { digest } = (await json('status')).awaiting;
    expect(await replank('approve')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(`^Ready: [^]*run: replank approve simulated --digest ${digest}\n$`),
    });
    firstRun = (await latest()).id;
  });

  it('is left to go on by Ctrl-C in watch', async () => {
    const exit = vi.spyOn(process, 'exit').mockImplementation(() => undefined as never);
    const listeners = process.listeners('SIGINT');
    const watching = replank('watch');
    const detach = await until(() => process.listeners('SIGINT').find((each) => !listeners.includes(each)));
    detach('SIGINT');
    expect(exit).toHaveBeenCalledWith(130);
    // The process lives on here, so the watch has to be ended: a pause keeps the run from waking by itself.
    await connection.send({ id: 'hold', 'detail-type': 'Pause Requested', detail: { cluster: 'simulated' } });
    const { stderr, stdout } = await watching;
    expect(stderr).toMatch(/Detached\. The run goes on\.\n`replank watch simulated` follows it again/);
    expect(stdout).toContain('no longer goes on by itself');
    await simulation.clock.skip(1);
    expect(await json('resume')).toMatchObject({ state: 'parked', reason: 'awaiting-approval' });
  });

  it('is not approved with the digest of another plan', async () => {
    expect(await replank('approve', '--digest', `sha256:${'0'.repeat(64)}`)).toMatchObject({
      exitCode: 3,
      stderr: expect.stringContaining('does not have the digest'),
    });
  });

  it('shows the current node while the API is down, and what has changed once it is paused', async () => {
    let [wasDown, whileDown] = [false, ''];
    saboteur.once(/swap-manifest cp1: SendCommand swap/, async () => {
      wasDown = simulation.world().controlPlane[0]?.isHealthy('kube-apiserver') === false;
      whileDown = (await replank('status')).stdout;
      saboteur.once(/replace-pool.*PutItem window draining/, async () => {
        await connection.send({ id: 'pause', 'detail-type': 'Pause Requested', detail: { cluster: 'simulated' } });
        await until(() => runs.journalOf('simulated').findAction('pause'));
      });
    });
    const { awaiting } = await json('status');
    const approved = await replank('approve', '--digest', awaiting.digest, '--reason', 'reviewed');
    expect(approved).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining(`Approving for simulated, in ${PLACE}`),
    });
    await until(() => latest().then((run) => hasEnded(run) && !run.awaiting));
    expect((await replank('watch')).exitCode).toBe(3);

    expect(wasDown).toBe(true);
    expect(whileDown).toMatch(
      /Stage +Swap manifest \(cp1 kube-apiserver\), for \w+ since 20.*\n +step \d+ of \d+, about \w+ left/,
    );
    expect(whileDown).toMatch(new RegExp(`Nodes +cp1 \\(i-\\w+\\)\nChanged +cp1: etcd at ${ETCD_TO}\n`));
    expect(whileDown).toMatch(/Unsettled +cp1: manifests half swapped/);
    expect(whileDown).toMatch(
      /Backups +s3:\S+\n +\/var\/lib\/replank\/backups\/.*\n +earlier attempts.*\nConsole +https:.*execution/,
    );
    expect(whileDown).toMatch(/replank rollback simulated/);
    const { changed, unsettled, stoppedAt } = await json('status');
    expect({ changed, unsettled, stoppedAt }).toEqual({
      changed: [
        `cp1: etcd at ${ETCD_TO} and apiserver, controller-manager, scheduler at ${TO}`,
        "kubeadm's configuration",
        'kube-proxy',
        'coredns',
        'the kubelet on cp1',
        '1 node of workers replaced, 1 to go',
        'the AMI of workers',
      ],
      stoppedAt: 'Drain and replace (workers)',
    });
    parked = {
      summary: await summaryOf(connection, await latest()),
      details: await readRunDetails(runs, await latest()),
    };
  });

  it('still knows, after a resume, what came before it', async () => {
    await simulation.clock.skip(300);
    const resumed = await replank('resume', '-ojson');
    expect(resumed.stderr).toMatch(new RegExp(`^Run ${firstRun} of simulated, in ${PLACE}`));
    expect(JSON.parse(resumed.stdout).changed).toEqual(
      expect.arrayContaining([parked.summary.changed?.[0], '2 nodes of workers replaced']),
    );
    const page = await report();
    for (const node of ['cp1', 'w1', 'w2']) expect(page).toMatch(new RegExp(`<title>${node}: Drain( \\(cp1\\))?, \\d`));
    expect(page).toMatch(new RegExp(`<ins>\\+ +image: \\S+kube-apiserver:${TO}</ins>`));
    expect(page).toMatch(/<text class="fold"[^>]*>5m\d\ds</);
  });

  it('has a history of who did what, with each change of state once', async () => {
    const { entries } = await json('history');
    const ofKind = (kind: string) => entries.filter((each: { kind: string }) => each.kind === kind);
    expect(ofKind('request')).toMatchObject([{ runId: firstRun, by: expect.any(String), text: `{"to":"${TO}"}` }]);
    expect(ofKind('refusal')).toMatchObject([{ text: expect.stringContaining('does not have the digest') }]);
    expect(ofKind('approval')).toMatchObject([{ usedBy: firstRun, text: expect.stringContaining('reviewed') }]);
    expect(ofKind('order')).toMatchObject(
      [/^pause/, /^resume/, /^resume: .* has approved/, /^pause/, /^resume/].map((text) => ({
        text: expect.stringMatching(text),
      })),
    );
    expect(ofKind('state')).toHaveLength((await latest()).changes.length);

    const sent = await runs.recordsOf(firstRun).list('sent');
    const { stdout } = await replank('history', '--run', firstRun);
    expect(sent.length).toBeGreaterThan(20);
    expect(sent.filter(({ commandId }) => !stdout.includes(commandId))).toEqual([]);
    expect((await replank('history', '--no-commands')).stdout).not.toContain(sent[0]?.commandId);
  });

  it('has the changes of state that the sweep has yet to journal in its history', async () => {
    await runs.update(await latest(), { reason: 'up-to-date' });
    expect((await json('history')).entries).toContainEqual(
      expect.objectContaining({ kind: 'state', text: expect.stringContaining('succeeded (up-to-date)') }),
    );
  });
});

describe('a run that is rolled back', () => {
  const MARKUP = `</pre></title><script>alert(1)</script><img src=x onerror='alert(1)'>`;

  it('is watched through its wait for an approval, to its end', async () => {
    const settings = { approval: { required: true } };
    const trial = await begin(shapeOf('single', { broken: [`cp1/kube-apiserver:${TO}`], settings }));
    const log = `${MARKUP} password=hunter2`;
    const [node = expect.unreachable()] = trial.world.controlPlane;
    const place = node.place.bind(node);
    node.place = (component, ...rest) => {
      place(component, ...rest);
      const program = node.programOf(component);
      if (program?.exits) program.exits = log;
    };
    await trial.start();
    const { run } = await trial.end();
    const watching = replank('watch');
    await until(() => vi.mocked(console.error).mock.calls.join().includes('… parked'));
    const digest = run.awaiting?.what === 'approval' ? run.awaiting.digest : '';
    await connection.approve({ cluster: 'simulated', runId: run.id, digest });
    expect(await watching).toMatchObject({
      exitCode: 4,
      stderr: expect.stringMatching(
        /parked: .*The plan has to be approved.*→ resume.*✓.*Snapshot etcd.*✗ The new kube-apiserver on cp1 did not become healthy/s,
      ),
    });
    const { changed, unsettled, stoppedAt } = await json('status');
    expect([changed, unsettled, stoppedAt]).toEqual([undefined, undefined, 'Wait for hash (cp1 kube-apiserver)']);
  });

  it("has a report in which the failure shows, and the cluster's words are text", async () => {
    const page = await report();
    expect(page).toMatch(/class="failed"[^>]*><title>cp1: Wait for hash \(cp1 kube-apiserver\)/);
    expect(page).toContain('<title>cp1: Roll back: Swap manifest');
    expect(page).toContain('&#60;script&#62;alert(1)');
    expect(page).not.toMatch(/<script|<img|<link|hunter2/);
  });

  it('leaves the earlier run to be asked for by its id', async () => {
    expect(await report('--run', firstRun)).toContain('<title>simulated to v1.34.3: succeeded</title>');
    expect(await replank('history', '--run', 'nonsense')).toMatchObject({ exitCode: 2, stdout: '' });
    expect(await replank('report', '--out', join(folder.path, 'absent/report.html'))).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('Name another file with --out'),
    });
  });

  it('keeps markup as text wherever in a run it stands', () => {
    const KEPT = /^(at|since|until|\w+At|state|kind|phase|direction|next|method|component)$/;
    const marked = JSON.parse(JSON.stringify(parked), (key, value) =>
      typeof value === 'string' && !KEPT.test(key) ? `${value}"${MARKUP}` : value,
    );
    const finding = { id: MARKUP, severity: 'warning', message: MARKUP, remedy: MARKUP };
    marked.details.plans[0].findings.push(finding);
    const history = [{ at: parked.summary.startedAt, runId: '', kind: 'order', by: MARKUP, text: MARKUP } as const];
    const page = reportPage({ ...marked, segmentReasons: [], history, place: MARKUP, now: Date.now() });
    expect(page.match(/&#60;script&#62;/g)?.length).toBeGreaterThan(100);
    expect(page).not.toMatch(/<script|<img|onerror='/);
  });
});

describe('with a thousand nodes', () => {
  const names = Array.from({ length: 1000 }, (_, index) => `ip-10-0-${index}.eu-west-1.compute.internal`);

  it('the status fits a screen of 80 by 24, with its links and commands whole', () => {
    const { summary } = parked;
    const since = summary.startedAt;
    const crowded: Summary = {
      ...summary,
      step: { name: 'Drain and replace (workers)', since, waitingFor: names.join('; ') },
      nodes: names.map((name) => ({ name, instanceId: 'i-0123456789abcdef0', state: 'draining', since })),
      message: names.join('\n'),
    };
    const screen = screenOf(crowded, since, { columns: 80, rows: 24 });
    const rows = screen.split('\n').reduce((sum, line) => sum + Math.ceil(line.length / 80), 0);
    expect(rows).toBeLessThanOrEqual(22);
    for (const kept of [
      '1000 in progress',
      summary.consoleUrl,
      summary.snapshot,
      'replank resume simulated',
      'cut to fit',
    ])
      expect(screen).toContain(kept);
  });

  it('the report draws each in a chart of one height, and names the slowest', () => {
    const at = (seconds: number) => new Date(Date.parse(parked.summary.startedAt) + seconds * 1000).toISOString();
    const stateIntervals = names.map(
      (name, index): StateInterval => ({
        name,
        instanceId: `i-${index}`,
        pool: 'workers',
        state: 'draining',
        next: 'leaving',
        since: at(index),
        until: at(index + (index === 700 ? 900 : 60)),
      }),
    );
    const page = reportPage({
      ...parked,
      details: { ...parked.details, stateIntervals },
      segmentReasons: [],
      history: [],
      place: '',
      now: 0,
    });
    expect(page.match(/<title>ip-10-0-\d+\S+ Drain/g)).toHaveLength(1000);
    expect(Number(/class="crowded" height="(\d+)"/.exec(page)?.[1])).toBeLessThan(600);
    expect(page).toMatch(/took longest:.*?<tbody>\n<tr><td>ip-10-0-700\./s);
  });
});

describe('the next command', () => {
  const back = { direction: 'back', step: { kind: 'drain', phase: 'node' } };
  const forward = { ...back, direction: 'forward' };
  it.each([
    [{ state: 'running', position: forward }, 'watch, pause, rollback'],
    [{ state: 'running', position: forward, noReturn: { cluster: {} } }, 'watch, pause, rollback'],
    [{ state: 'running', position: back }, 'watch'],
    [{ state: 'parked' }, 'resume, rollback, abort'],
    [{ state: 'parked', noReturn: { cluster: {} } }, 'resume, rollback, abort'],
    [{ state: 'parked', noReturn: { cluster: {} }, hasOldManifests: false }, 'resume, abort'],
    [{ state: 'parked', soak: 'on' }, 'commit, rollback'],
    [{ state: 'parked', awaiting: { what: 'window' } }, 'watch, resume --ignore-windows, pause'],
    [{ state: 'halted' }, 'doctor, rollback, resume'],
    [{ state: 'blocked' }, `plan --to ${TO}`],
    [{ state: 'blocked', intent: { configuration: {} } }, 'plan --file FILE'],
    [{ state: 'rolled-back' }, `report, plan --to ${TO}`],
    [{ state: 'aborted' }, `plan --to ${TO}, report`],
    [{ state: 'succeeded' }, 'report'],
  ])('of %j is %s, which the run would not refuse', (change, expected) => {
    const run = { ...parked.details.run, noReturn: {}, ...change } as Run;
    const next = nextFor({ ...parked.details, run }, { isWaking: false, now: 0 }, {});
    const lines = next.map(({ command }) => command.replace(/replank (\w+) simulated/, '$1'));
    expect(lines.join(', ')).toBe(expected);
    for (const verb of ['pause', 'resume', 'abort', 'rollback', 'commit'] as const)
      if (lines.some((line) => line.startsWith(verb))) expect(whyActionRefused({ verb }, run)).toBeUndefined();
  });

  it('of a plan that is too old to approve is a resume', () => {
    const run = { ...parked.details.run, awaiting: { what: 'approval', digest: '' } } as const;
    const [next] = nextFor({ ...parked.details, run }, { isWaking: false, now: connection.now() + 4 * 86_400_000 }, {});
    expect(next?.command).toBe('replank resume simulated');
  });
});

describe('a fleet', () => {
  it.each([
    [['--to', '1.34'], 'Name a full version'],
    [['--to', TO, '--reversible'], 'cluster by cluster'],
    [['--to', TO, '--soak', '1 hour'], '--soak: must be a duration'],
    [['--to', TO, '--max-parallel', '0'], '--max-parallel: must be a number'],
    [['--to', TO, '--wave', 'env=dev'], 'matches none'],
  ])('refuses %j', async (words, cause) => {
    expect(await commandLine('fleet', '--yes', ...words)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(cause),
    });
  });

  it('names the accounts, and ends as the run that stopped it', async () => {
    await begin({ controlPlanes: 1, workers: 0, unoffered: [TO] });
    const { exitCode, stdout, stderr } = await commandLine('fleet', '--to', TO, '--yes', '-ojson');
    expect(stderr).toMatch(new RegExp(`simulated +${account} +${region}.*See to simulated`, 's'));
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([
      3,
      { state: 'stopped', clusters: [{ cluster: 'simulated', wave: 1, state: 'blocked', failed: true }] },
    ]);
  });
});
