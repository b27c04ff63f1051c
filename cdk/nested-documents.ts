import { NestedStack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { documents } from './documents.ts';
import { fewAtATime } from './pacing.ts';

/** The SSM documents fill half of CloudFormation's 1 MB limit for a template, so they get a nested stack. */
export function nestedDocuments(scope: Construct, sources: string[]) {
  const all = documents(new NestedStack(scope, 'Documents', { suppressTemplateIndentation: true }), sources);
  // A generated name would begin with the nested stack's name, which leaves no room for the operation's name.
  for (const [operation, document] of Object.entries(all)) document.name = `replank-${operation}`;
  const throttle = fewAtATime();
  for (const document of Object.values(all)) throttle(document);
  return all;
}
