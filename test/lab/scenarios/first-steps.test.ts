/** What a new user does, from the packed file in an empty folder: the README, the tutorial, and the steps that `init` prints. */
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../../../cdk/assets/bundling.ts';
import { shellIn, WAYS } from '../../package/install.ts';
import { scratchFolder } from '../../unit/scratch-folder.ts';
import { kubectl, onHub } from '../commands.ts';
import { down } from '../down.ts';
import { ACCOUNT, ADMIN_KUBECONFIG, GROUPS, STATE, TO } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { nodeStates } from '../probes/cluster.ts';
import { SSH_CONFIG } from '../ssh.ts';
import { deploy, up } from '../up.ts';

const home = scratchFolder().path;
const folder = join(home, 'empty');

beforeAll(async () => {
  for (const each of [folder, join(home, '.kube')]) mkdirSync(each);
  await WAYS['npm pack'](folder);
  await up({ controlPlanes: 1, workers: 1, ssh: true, unregistered: true });
  copyFileSync(ADMIN_KUBECONFIG, join(home, '.kube/config'));
  // The control plane is reached through sudo, and the worker as root.
  writeFileSync(SSH_CONFIG, `Host ${machine('cp1').address}\nUser admin\n${readFileSync(SSH_CONFIG)}`);
});
afterAll(down);

/** The lab has no way to a package registry or to CloudFormation, and a test has no terminal to answer a question on. */
async function type(line: string) {
  const command = line.replace(/ +# .*/, '');
  if (command.startsWith('npm install')) return shellIn(folder, { all: true })`sh -c ${`${command} --prefer-offline`}`;
  if (command.startsWith('npx aws-cdk bootstrap')) return { all: '', stdout: '' };
  const env = {
    HOME: home,
    REPLANK_CLUSTERS: '',
    PATH: `${folder}/node_modules/.bin:${STATE}/bin:${ROOT}/node_modules/.bin:${process.env.PATH}`,
  };
  const adapted = command
    .replace(/^npx aws-cdk deploy/, 'cdk synth --quiet --no-notices --no-lookups')
    .replace(/(?<=replank )(apply|connect)/, '$1 --yes');
  const result = await onHub(['bash', '-c', adapted], {
    cwd: folder,
    env: { ...env, CDK_DISABLE_CLI_TELEMETRY: 'true' },
    all: true,
    reject: false,
  });
  console.log(`$ ${line}\n${result.all}\n(${Math.round(result.durationMs / 1000)} s)`);
  expect(result.exitCode, `${line}\n${result.all}`).toBe(Number(/# exits with (\d)/.exec(line)?.[1] ?? 0));
  if (adapted.startsWith('cdk synth')) await deploy(join(folder, 'clusters.yaml'));
  return result;
}

/** Types every line of a page's shell blocks, but for those that work in a checkout. Returns what each printed. */
async function follow(page: string) {
  const [text = ''] = readFileSync(join(ROOT, page), 'utf8').split('\n## Developing');
  const printed: string[] = [];
  for (const [, block = ''] of text.matchAll(/^```sh\n(.*?)\n```/gms))
    for (const line of block.split('\n')) printed.push(String((await type(line)).all));
  return printed.join('\n');
}

const json = async (line: string) => JSON.parse(String((await type(`${line} -o json`)).stdout));
const everyObject = () => kubectl(['get', 'all,configmaps,secrets,serviceaccounts,clusterroles', '-A', '-o=name']);

test("the README's commands give a plan, without ssh and with it, and write nothing to the cluster", async () => {
  const before = await everyObject();
  expect(await follow('README.md')).toMatch(
    /^Clear, as far as the API shows: .*^NOT CHECKED.*^Ready: .*^Rehearsed v1\.34\.3/ms,
  );
  expect(await everyObject()).toBe(before);
});

test("init's steps reach a clean plan with no id typed, and connect rotates the credential", async () => {
  const { stderr } = await type('replank init lab');
  const text = readFileSync(join(folder, 'clusters.yaml'), 'utf8');
  expect(text.slice(text.indexOf('  lab:')).trimEnd().split('\n').length).toBeLessThanOrEqual(10);
  expect(parse(text).clusters.lab).toMatchObject({
    account: ACCOUNT,
    relay: { endpoint: parse(readFileSync(ADMIN_KUBECONFIG, 'utf8')).clusters[0].cluster.server },
    pools: { workers: { autoScalingGroup: GROUPS.worker, instanceRole: `${GROUPS.worker}-node` } },
  });
  const steps = stderr.split('Next:\n')[1].split('\n');
  expect(steps).toHaveLength(5);
  for (const step of steps) await type(step.trim());
  const plan = await json(`replank plan lab --to ${TO}`);
  expect(plan).toMatchObject({ planId: expect.any(String), rehearsal: { ran: true } });

  const tokens = () =>
    kubectl([
      'get',
      'secrets',
      '-nkube-system',
      '--field-selector=type=kubernetes.io/service-account-token',
      '-o=name',
    ]);
  const first = await tokens();
  expect((await type('replank connect lab')).stdout).not.toContain('Tag ');
  expect(await tokens()).toMatch(/^secret\/replank-token-\w+$/);
  expect(await tokens()).not.toBe(first);
  // The kubelet's certificate expires before the one that the API serves, and only the plan has seen it.
  const certificatesExpireAt = new Date(plan.certificates[0].expiresAt).toISOString();
  expect((await json('replank inventory')).clusters).toMatchObject([
    { cluster: 'lab', version: 'v1.33.4', endOfLife: '2026-06-28', certificatesExpireAt, drift: [] },
  ]);
});

test("the tutorial's commands upgrade the cluster over ssh", async () => {
  expect(await follow('docs/tutorial.md')).toMatch(
    /^Blocked: .*pod-without-controller.*step \d+ of \d+.*: succeeded\./ms,
  );
  expect(Object.values(await nodeStates())).toEqual([TO, TO]);
  // A run's messages name the cluster in their commands.
  expect(statSync((await json('replank status lab --ssh')).snapshotFile).size).toBeGreaterThan(100_000);
  expect((await type('replank status other --ssh # exits with 2')).all).toContain('--ssh leads to "lab"');
});
