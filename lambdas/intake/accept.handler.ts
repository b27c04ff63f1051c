import { lambda } from '../runtime/lambda.ts';
import { deployedRuns } from '../runtime/ownership.ts';
import { AcceptInput, accept } from './accept.ts';

export const handler = lambda(AcceptInput, (input) => accept(deployedRuns(), input));
