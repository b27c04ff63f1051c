import { lambda } from '../../runtime/lambda.ts';
import { deployedRuns } from '../../runtime/ownership.ts';
import { DecisionInput, decide } from './decide.ts';

export const handler = lambda(DecisionInput, (input) => decide(deployedRuns(), input));
