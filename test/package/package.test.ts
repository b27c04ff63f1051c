import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../../cdk/assets/bundling.ts';
import { digestOf } from '../../cdk/assets/cache.ts';
import { documentContent } from '../../cdk/documents.ts';
import { STAGE_NAMES } from '../../cdk/stages.ts';
import { templateIn } from '../../local/assembly.ts';
import { OPERATIONS } from '../../ssm/operations.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';
import { install, shellIn, WAYS } from './install.ts';

const STACK = `
import { Stack } from 'aws-cdk-lib';
import { Replank, type ReplankProps, UpgradeRequest } from 'replank';

export class ProjectStack extends Stack {
  constructor(...given: ConstructorParameters<typeof Stack>) {
    super(...given);
    new Replank(this, 'Replank', { clusters: { production: { kubeconfigSecret: 'replank/production' } } });
  }
}

export const cluster: string = UpgradeRequest.parse({ cluster: 'production', to: 'v1.34.3' }).cluster;
// @ts-expect-error: a secret's name is text. Were the declarations missing or loose, this line would pass.
export const wrong: ReplankProps = { clusters: { production: { kubeconfigSecret: 1 } } };
`;
const appUsing = (stack: string) => `
import { App } from 'aws-cdk-lib';
import { ProjectStack } from '${stack}';

new ProjectStack(new App(), 'ProjectStack');
`;
const JEST_TEST = `
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { ProjectStack } from '../lib/project-stack';

test('has the workflow', () => {
  Template.fromStack(new ProjectStack(new App(), 'Test')).resourceCountIs('AWS::StepFunctions::StateMachine', 1);
});
`;

function writeAll(folder: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
}

/** Has the CDK's command synthesize, and checks that each stage has its code and each operation its script. */
async function expectToSynthesize(folder: string, ...options: string[]) {
  await shellIn(folder)`npx --no-install cdk synth --quiet --no-notices --no-lookups ${options}`;
  const assembly = join(folder, 'cdk.out');
  const resources = Object.values(templateIn(assembly).Resources);
  const ofType = (type: string) => resources.filter(({ Type }) => Type === type);

  for (const stage of STAGE_NAMES) {
    const lambda = ofType('AWS::Lambda::Function').find((each) => each.Properties.Description === `replank: ${stage}`);
    expect(readdirSync(join(assembly, lambda.Metadata['aws:asset:path'])), stage).toEqual(['index.mjs']);
  }
  expect(ofType('AWS::SSM::Document').map(({ Properties }) => Properties.Content.mainSteps)).toEqual(
    Object.keys(OPERATIONS).map((name) => documentContent(name, []).mainSteps),
  );
}

test('the lockfile names no registry', () => {
  expect(readFileSync(join(ROOT, 'package-lock.json'), 'utf8')).not.toContain('"resolved"');
});

describe.concurrent.each(Object.keys(WAYS))('installed from %s, in a project from cdk init', (way) => {
  const folder = scratchFolder().path;
  const project = join(folder, 'project');
  const $ = shellIn(project);
  /** An app of another kind. It finds the project's packages by being inside it. */
  const besides = (name: string, files: Record<string, string | object>) => {
    writeAll(join(project, '.apps', name), files);
    return join(project, '.apps', name);
  };

  beforeAll(async () => {
    mkdirSync(project);
    await $`${join(ROOT, 'node_modules/.bin/cdk')} init app --language typescript --generate-only --no-notices`;
    await install(way, folder);
    writeAll(project, { 'lib/project-stack.ts': STACK, 'test/project.test.ts': JEST_TEST });
  });

  test.sequential('replank demo upgrades its cluster, and writes nothing into the package', async () => {
    const before = digestOf(project, ['node_modules/replank']);
    const { stdout } = await $`npx --no-install replank demo`;
    expect(stdout).toMatch(/^succeeded .* is at v1\.34\.3/);
    expect(digestOf(project, ['node_modules/replank'])).toBe(before);
  });

  test.sequential("the project's app passes its type check and synthesizes", () => expectToSynthesize(project));

  // The rest depends only on the package's files, and both ways build those with one script.
  if (way !== 'npm pack') return;
  describe.sequential('and', () => {
    test("uses the project's own CDK, and brings no bundler and no AWS SDK", async () => {
      const found = async (query: string) =>
        JSON.parse((await $`npm query ${query}`).stdout).map(({ location }) => location);
      expect(await found('#aws-cdk-lib, #constructs')).toEqual(['node_modules/aws-cdk-lib', 'node_modules/constructs']);
      const brought = await found('#replank *');
      expect(brought).toContain('node_modules/zod');
      expect(brought.filter((location) => /esbuild|tsx|@aws-sdk|@kubernetes/.test(location))).toEqual([]);
    });

    test("the project's Jest tests can load the construct", async () => {
      expect((await $`npm test`).stderr).toContain('1 passed');
    });

    test('an app of ES modules synthesizes, with the declarations checked too', async () => {
      const app = besides('modules', {
        'package.json': { type: 'module' },
        'tsconfig.json': { compilerOptions: { module: 'nodenext', target: 'es2022', strict: true, types: ['node'] } },
        'stack.ts': STACK,
        'app.ts': appUsing('./stack.js'),
      });
      await expectToSynthesize(app, '--app', 'tsc && node app.js');
    });

    test('an app as cdk init used to make them, with ts-node and TypeScript 5, synthesizes', async () => {
      const app = besides('ts-node', {
        'package.json': { devDependencies: { 'ts-node': '^10.9.2', typescript: '~5.6.3' } },
        'tsconfig.json': { compilerOptions: { module: 'commonjs', target: 'es2020', strict: true } },
        'stack.ts': STACK,
        'app.ts': appUsing('./stack'),
      });
      await shellIn(app)`npm install --prefer-offline`;
      await expectToSynthesize(app, '--app', 'ts-node --prefer-ts-exts app.ts');
    });

    test('replank-app synthesizes the stacks of clusters.yaml, and names a mistake in it', async () => {
      const app = besides('clusters', { 'clusters.yaml': 'clusters: {}' });
      expect(await shellIn(app, { reject: false })`${join(project, 'node_modules/.bin/replank-app')}`).toMatchObject({
        exitCode: 2,
        stderr: expect.stringContaining('name at least one cluster'),
      });
      cpSync(join(ROOT, 'clusters.example.yaml'), join(app, 'clusters.yaml'));
      await expectToSynthesize(app, '--app', 'replank-app');
    });
  });
});
