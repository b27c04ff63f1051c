import { lambda } from '../../aws/lambda.ts';
import { deployedRuns } from '../../stage/ownership.ts';
import { decideWayBack, RollbackInput } from './rollback.ts';

export const handler = lambda(RollbackInput, (input) => decideWayBack(deployedRuns(), input));
