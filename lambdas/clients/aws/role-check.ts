import { InvokeCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import * as z from 'zod';
import {
  ROLE_CHECK_ANSWERS,
  ROLE_CHECK_SECONDS,
  type RoleCheckAnswer,
  type RoleCheckRequest,
  roleCheckNameOf,
} from '../../../core/api/role-check.ts';
import { CLIENT_CONFIG } from './client.ts';

/** The configuration of a Lambda client that invokes a role-check function, which may take minutes to respond. */
export const ROLE_CHECK_CLIENT_CONFIG = {
  ...CLIENT_CONFIG,
  requestHandler: { ...CLIENT_CONFIG.requestHandler, requestTimeout: (ROLE_CHECK_SECONDS + 10) * 1000 },
};

/** Invokes the function that checks an IAM role. An error in that function is rethrown here with its message. */
export async function callRoleCheck<K extends RoleCheckRequest['kind']>(
  lambda: LambdaClient,
  role: string,
  kind: K,
  input: Omit<Extract<RoleCheckRequest, { kind: K }>, 'kind'>,
) {
  const { FunctionError, Payload } = await lambda.send(
    new InvokeCommand({ FunctionName: roleCheckNameOf(role), Payload: JSON.stringify({ kind, ...input }) }),
  );
  const answer: unknown = JSON.parse(Payload?.transformToString() ?? '');
  if (FunctionError) throw new Error(z.object({ errorMessage: z.string() }).parse(answer).errorMessage);
  return ROLE_CHECK_ANSWERS[kind].parse(answer) as RoleCheckAnswer<K>;
}
