import * as z from 'zod';
import { lambda } from '../../runtime/lambda.ts';
import { deployedRuns } from '../../runtime/ownership.ts';
import { dispatch } from './dispatch.ts';

const Batch = z.object({
  Records: z.array(
    z.object({ messageId: z.string(), body: z.string(), attributes: z.object({ SenderId: z.string() }) }),
  ),
});

export const handler = lambda(Batch, ({ Records }) => dispatch(deployedRuns(), Records));
