import { lambda } from '../../aws/lambda.ts';
import { deployedRuns } from '../../stage/ownership.ts';
import { AcceptInput, accept } from './accept.ts';

export const handler = lambda(AcceptInput, (input) => accept(deployedRuns(), input));
