/** The manual's GitHub Actions workflow: its own shell steps, against a simulated cluster. */
import { chmodSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../../cdk/assets/bundling.ts';
import { TO } from '../../local/simulator/shape.ts';
import { pointCommandAt } from './command-environment.ts';
import { shapeOf, startRig } from './rig.ts';

const { simulation, begin, connection } = await startRig();
const folder = pointCommandAt(simulation);
const { jobs } = parse(readFileSync('docs/examples/github-workflow.yaml', 'utf8'));

mkdirSync(join(folder.path, 'upgrades'));
const install = (name: string, script: string) => chmodSync(folder.write(name, `#!/bin/sh\n${script}\n`), 0o755);
install('npx', `shift 2; exec node --import ${import.meta.resolve('tsx')} ${ROOT}/cli/main.ts "$@"`);
install('gh', 'echo "$@" >comment; cat >>comment');

/** Runs a job's last step as GitHub's runner does. The earlier steps only install replank and sign in. */
function runJob(name: string, request: string) {
  folder.write('upgrades/simulated.yaml', request);
  const env = {
    CLUSTER: 'simulated',
    PULL_REQUEST: '7',
    GITHUB_STEP_SUMMARY: 'summary',
    PATH: `${folder.path}:${process.env.PATH}`,
  };
  return execa('bash', ['-e', '-c', jobs[name].steps.at(-1).run], { cwd: folder.path, env, reject: false });
}
const comment = () => readFileSync(join(folder.path, 'comment'), 'utf8');

it('comments with the plan on a pull request, fails it on a blocker, and upgrades on the merge', async () => {
  await begin(shapeOf('single', { workers: 0 }));
  expect(await runJob('plan', 'to: v1.32.3')).toMatchObject({ exitCode: 3 });
  expect(comment()).toMatch(/^pr comment 7 --body-file -\n## Blocked: .*downgrade/s);
  expect(await runJob('plan', `to: ${TO}`)).toMatchObject({ exitCode: 0 });
  expect(comment()).toMatch(/\n## Ready: .*### What changes.*```diff/s);
  expect(await connection.runs.lastOf('simulated')).toBeUndefined();

  const { exitCode, stderr } = await runJob('apply', `to: ${TO}`);
  expect(exitCode).toBe(0);
  expect(stderr).toMatch(/Snapshot etcd.* \[step 3 of \d\d, about \w+ left\]/);
  expect(await connection.runs.lastOf('simulated')).toMatchObject({ state: 'succeeded', to: TO });
});
