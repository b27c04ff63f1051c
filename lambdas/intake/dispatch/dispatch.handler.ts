import { processPartialResponse, SqsFifoPartialProcessorAsync } from '@aws-lambda-powertools/batch';
import type { SQSEvent } from 'aws-lambda';
import * as z from 'zod';
import { lambda } from '../../runtime/lambda.ts';
import { deployedRuns } from '../../runtime/ownership.ts';
import { dispatch, QueueRecord } from './dispatch.ts';

/** The FIFO processor stops at the first message that fails and returns the rest to the queue, so order is kept. */
export const handler = lambda(z.object({ Records: z.array(QueueRecord) }), (batch) =>
  processPartialResponse(
    batch as SQSEvent,
    (record: QueueRecord) => dispatch(deployedRuns(), record),
    new SqsFifoPartialProcessorAsync(),
    { throwOnFullBatchFailure: false },
  ),
);
