import { lambda } from '../runtime/lambda.ts';
import { deployedRuns } from '../runtime/ownership.ts';
import { answer, UrlCall } from './approve.ts';

export const handler = lambda(UrlCall, (call) => answer(deployedRuns(), call));
