import { lambda } from '../../aws/lambda.ts';
import { deployedRuns } from '../../stage/ownership.ts';
import { DecisionInput, decide } from './decide.ts';

export const handler = lambda(DecisionInput, (input) => decide(deployedRuns(), input));
