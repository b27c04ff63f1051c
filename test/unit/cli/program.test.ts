import { execFileSync, spawn } from 'node:child_process';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { EXIT_CODES } from '../../../cli/exit-codes.ts';
import { printJson } from '../../../cli/terminal.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { commandLine } from './command-line.ts';

const folder = scratchFolder();
const PLACE = 'account: "123456789012", region: eu-west-1, kubeconfigSecret: replank';
const clusters = folder.write(
  'clusters.yaml',
  `clusters:
  production: { ${PLACE} }
  staging: { ${PLACE}, local: { kubeconfig: absent.conf, nodeCommand: ["false"] } }`,
);
const replank = (...words: string[]) => commandLine('--clusters', clusters, ...words);

describe('bad input exits with 2, prints no data, and names the cause and the remedy', () => {
  it.each([
    ['plan prod --to v1.34.3', /has no cluster "prod"\. Name one of production, staging, or add it there/],
    ['apply prod --to v1.34.3 --yes', /has no cluster "prod"/],
    ['status prod', /has no cluster "prod"/],
    ['unlock prod --reason done', /has no cluster "prod"/],
    ['plan production --to 1', /"1" is not a Kubernetes version, such as v1\.34\.3 or 1\.34/],
    ['plan production --to 1.34 --override all', /override\.0: must be the id of one finding/],
    ['plan production --to 1.34 --override hand-edit:*', /must be the id of one finding/],
    ['plan production --to 1.34 --keep etcd --drop etcd', /etcd is to be kept too/],
    ['plan production --to 1.34 --keep apiserver', /must be a component, such as kube-apiserver/],
    ['apply production --plan 0123456789abcdef --to 1.34 --yes', /to: the plan has settled this/],
    ['plan staging -f docs/request.example.yaml', /is a request for "production", and not for "staging"/],
    ['apply production --to latest --yes', /"latest" is not a Kubernetes version/],
    ['plan production --to v1.34.3 --etcd-image-tag new', /"new" is not an etcd image tag, such as 3\.5\.21-0/],
    ['pause prod', /has no cluster "prod"/],
    ['unlock production', /required option '--reason <text>'/],
    ['apply production --to v1.34.3 --on-failure ignore', /Allowed choices are roll-back, park/],
    ['roll production --pool workers --ami ubuntu --yes', /--ami must be an AMI id/],
    ['apply production --to v1.34.3 --only workers --yes', /must be control-plane, or pool=/],
    ['apply production --yes', /to: missing; give a version such as v1\.34\.3, a configuration, or a plan/],
    ['plan --to v1.34.3', /missing required argument 'cluster'/],
    ['plan production --kubeconfig admin.conf', /or give --kubeconfig or --ssh, and not both/],
    ['apply --kubeconfig admin.conf --to v1.34.3 --yes', /can only plan\. Add --ssh/],
    ['plan --ssh --kubeconfig absent.conf', /absent\.conf: there is no such file/],
    ['inventory --ssh', /takes its clusters from the clusters file/],
    ['connect production', /no terminal to ask for confirmation on/],
    ['plan production --to v1.34.3 -o yaml', /Allowed choices are text, json/],
    ['aply production', /unknown command 'aply'.*Did you mean apply/s],
    // A test's standard input is never a terminal.
    ['apply production --to v1.34.3', /no terminal to ask for confirmation on\. Add --yes/],
    ['plan production --to v1.34.3 --local', /Add a "local" section/],
    ['plan staging --to v1.34.3 --local', /no file .*absent\.conf\. Correct local\.kubeconfig of "staging"/],
  ])('replank %s', async (line, message) => {
    expect(await replank(...line.split(' '))).toEqual({
      exitCode: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });

  it('a mistake in the file of clusters', async () => {
    const file = folder.write('wrong.yaml', `clusters:\n  production: { ${PLACE.replace('eu-west-1', 'Ireland')} }`);
    expect(await commandLine('status', '--clusters', file)).toEqual({
      exitCode: 2,
      stdout: '',
      stderr: `${file}:2: clusters.production.region: must be an AWS region, such as eu-west-1\n`,
    });
  });
});

it('prints its version', async () => {
  expect(await commandLine('--version')).toEqual({
    exitCode: 0,
    stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
    stderr: '',
  });
});

it('refuses to connect a cluster whose account is a placeholder', async () => {
  const file = folder.write(
    'placeholder.yaml',
    `clusters:\n  new: { ${PLACE.replace('123456789012', '000000000000')} }`,
  );
  expect(await commandLine('connect', 'new', '--yes', '--clusters', file)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('account: is a placeholder'),
  });
});

it("takes a whole fleet's request from a pipe", async () => {
  const pipe = join(dirname(clusters), 'request');
  execFileSync('mkfifo', [pipe]);
  // Any reader after the first finds it empty, as with standard input.
  const writer = spawn('sh', ['-c', 'echo "to: v1.34.3" > "$0"; while :; do : > "$0"; done', pipe]);
  onTestFinished(() => void writer.kill());
  expect((await replank('fleet', '--file', pipe)).stderr).toMatch(/^There is no terminal to ask for confirmation on/);
});

it('has the exit code that scripts rely on for each way that a run can end', () => {
  expect(EXIT_CODES).toEqual({
    succeeded: 0,
    restored: 0,
    'backed-up': 0,
    planned: 0,
    halted: 1,
    blocked: 3,
    parked: 3,
    'rolled-back': 4,
    aborted: 4,
  });
});

describe('text that could steer a terminal', () => {
  const STEERING = ['\u001b', '\u0007', '\u009b', '\r', '\u202e'];
  const TEXT = `red${STEERING.join('')}[31m`;
  const steeringIn = (output: string) => STEERING.filter((character) => output.includes(character));

  it.each([
    ["a cluster's name", ['status', TEXT]],
    ['a version', ['plan', 'production', '--to', TEXT]],
    ['an unknown option', ['status', `--${TEXT}`]],
  ])('is neutralised when %s is quoted back', async (_, words) => {
    const { stderr } = await replank(...words);
    expect(stderr).toMatch(/red.*\[31m/);
    expect(steeringIn(stderr)).toEqual([]);
  });

  it('is escaped in JSON, and so reaches a program unchanged', () => {
    const log = vi.spyOn(console, 'log').mockImplementation(() => {});
    printJson({ message: TEXT });
    const output = log.mock.calls.join('\n');
    log.mockRestore();
    expect(steeringIn(output)).toEqual([]);
    expect(JSON.parse(output)).toEqual({ message: TEXT });
  });
});
