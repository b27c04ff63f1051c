import { NestedStack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { documents } from './documents.ts';
import { fewAtATime } from './pacing.ts';

/** The scripts are half of the megabyte that CloudFormation allows a template, so they have one of their own. */
export function nestedDocuments(scope: Construct, sources: string[]) {
  const all = documents(new NestedStack(scope, 'Documents', { suppressTemplateIndentation: true }), sources);
  // CloudFormation's own names begin with the nested stack's, which is too long to leave room for the operation's.
  for (const [operation, document] of Object.entries(all)) document.name = `replank-${operation}`;
  const inTurn = fewAtATime();
  for (const document of Object.values(all)) inTurn(document);
  return all;
}
