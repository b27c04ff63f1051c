import { App } from 'aws-cdk-lib';
import { Refused } from '../core/run/errors.ts';
import { defaultClustersFile, readWholeFile } from './clusters-file.ts';
import { addStacks } from './stacks.ts';

try {
  const { entries, deployment } = readWholeFile(defaultClustersFile());
  const app = new App();
  addStacks(app, entries, deployment);
  app.synth();
} catch (error) {
  if (!(error instanceof Refused)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
