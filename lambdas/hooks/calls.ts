/** One call of a hook: an invocation of its Lambda function, or a look at its SSM document's command. */

import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { attempt } from 'es-toolkit';
import { EVENT_PARAMETER, HookAnswer, type HookEvent } from '../../core/api/hooks.ts';
import { base64 } from '../../core/base64.ts';
import { secondsSince } from '../../core/duration.ts';
import { messageOf } from '../../core/run/errors.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { WRONG_KEY } from '../../ssm/operations.ts';
import { CLIENT_CONFIG } from '../clients/aws/client.ts';
import type { Host } from '../clients/run-command/host.ts';
import { type Outcome, sendDocument, UNDELIVERED_SECONDS, watch } from '../clients/run-command/ssm.ts';

/** A stage may call several hooks in one invocation, so a function that needs longer has to answer "wait". */
const ANSWER_SECONDS = 30;

/** How long a new command is polled before the next poll of the step takes over. */
const WATCH_MS = 3000;

// The SDK does not retry, since the next poll calls the hook again anyway.
const lambda = new LambdaClient({
  maxAttempts: 1,
  requestHandler: { ...CLIENT_CONFIG.requestHandler, requestTimeout: ANSWER_SECONDS * 1000 },
});

/** Calling again cannot help with these errors. */
const LASTING_ERRORS = [
  'AccessDeniedException',
  'ResourceNotFoundException',
  'InvalidDocument',
  'InvalidParameters',
  'InvalidPluginName',
];

/** `commandId` is set while a document's command has yet to end. */
export type CallResult = HookAnswer & { commandId?: string };

export const answerToError = (error: unknown): CallResult => ({
  result: error instanceof Error && LASTING_ERRORS.includes(error.name) ? 'fail' : 'wait',
  message: messageOf(error),
});

export async function invokeFunction(FunctionName: string, event: HookEvent): Promise<CallResult> {
  const { FunctionError, Payload } = await lambda.send(
    new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) }),
  );
  const text = Payload?.transformToString() ?? '';
  if (FunctionError) return { result: 'wait', message: `its function failed with ${text}` };
  const [, answer] = attempt(() => HookAnswer.parse(JSON.parse(text)));
  const message = 'Its answer has to be {"result": "continue"}, or "wait" or "fail" as the result.';
  return answer ?? { result: 'fail', message };
}

/** Sends a hook's document to a node, or polls the command that was sent before. */
export async function runDocument(
  DocumentName: string,
  host: Host,
  event: HookEvent,
  earlier: Pick<RecordOf<'hook'>, 'commandId' | 'calledAt'>,
): Promise<CallResult> {
  const commandId =
    earlier.commandId ??
    (await sendDocument(host.instanceId, `the hook ${event.hook}`, {
      DocumentName,
      // SSM pastes a parameter into the script as it is, and base64 has no character that a shell would act on.
      Parameters: { [EVENT_PARAMETER]: [base64(JSON.stringify(event))] },
      Comment: `replank hook ${event.hook} for run ${event.runId}`,
    }));
  if (!commandId) return { result: 'wait', message: `the SSM agent on ${host.name} is not connected` };
  const isNew = !earlier.commandId;
  const outcome = await watch(host.instanceId, commandId, Date.now() + (isNew ? WATCH_MS : 0), isNew).catch(
    // The command may still be running, so it is not sent again only because its status could not be read.
    (error: unknown): Outcome => {
      if (answerToError(error).result === 'fail') throw error;
      return { state: 'running' };
    },
  );
  switch (outcome.state) {
    case 'succeeded':
      return { result: 'continue' };
    case 'deferred':
      return { result: 'wait', message: outcome.output.trim().split('\n').at(-1) };
    case 'failed':
      return { result: 'fail', message: outcome.error };
    case 'wrong-key':
      return { result: 'fail', message: `The script exited with ${WRONG_KEY}.` };
    case 'lost':
      return { result: 'wait', message: `SSM reported "${outcome.status}" on ${host.name}` };
    case 'running': {
      const isLost =
        !isNew && outcome.isDelivered === false && secondsSince(earlier.calledAt ?? '') > UNDELIVERED_SECONDS;
      return {
        result: 'wait',
        message: `its document is running on ${host.name}`,
        commandId: isLost ? undefined : commandId,
      };
    }
  }
}
