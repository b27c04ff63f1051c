import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type * as z from 'zod';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';

export const logger = new Logger({ serviceName: 'replank' });

/** Makes a Lambda handler of a plain function. Input that does not match the schema is a `Refused` error. */
export const lambda = <Input, Output>(
  schema: z.ZodType<Input>,
  run: (input: Input, context: Context) => Promise<Output>,
) =>
  middy<unknown, Output>()
    .use(injectLambdaContext(logger, { resetKeys: true }))
    .onError(({ error }) => logger.error(messageOf(error), { error }))
    .handler((event, context) => {
      const input = schema.safeParse(event);
      if (!input.success) throw new Refused(`The function's input is malformed: ${problemsIn(input.error)}`);
      return run(input.data, context);
    });
