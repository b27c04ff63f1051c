import { lambda } from '../runtime/lambda.ts';
import { deployedRuns } from '../runtime/ownership.ts';
import { respond, UrlCall } from './approve.ts';

export const handler = lambda(UrlCall, (call, { invokedFunctionArn }) =>
  respond(deployedRuns(), call, invokedFunctionArn),
);
