/** The Lambda function and the SSM document that a simulated cluster's hooks can name. Both ask the cluster's shape. */

import { EVENT_PARAMETER, HookAnswer, HookEvent, WAIT_EXIT_CODE } from '../../core/api/hooks.ts';
import type { Command, ScriptResult } from '../services/run-command.ts';
import type { ClusterState } from './cluster-state.ts';

export const SIMULATED_HOOK = 'simulated-hook';
const STEP = 'hook';

export const HOOK_DOCUMENT = {
  parameters: { [EVENT_PARAMETER]: { allowedPattern: '^[A-Za-z0-9+/=]+$' } },
  mainSteps: [{ name: STEP, inputs: { timeoutSeconds: 60, runCommand: [] } }],
};

export class HookCalls {
  /** Every call so far, with its answer and, for the document, the node that ran it. */
  readonly all: (HookEvent & { answer: unknown; on?: string })[] = [];

  constructor(private readonly world: Pick<ClusterState, 'shape'>) {}

  call(payload: unknown, on?: string) {
    const event = HookEvent.parse(payload);
    const earlier = this.all.filter(({ idempotencyKey }) => idempotencyKey === event.idempotencyKey);
    const answer = this.world.shape.answerHook?.(event, earlier.length) ?? { result: 'continue' };
    this.all.push({ ...event, answer, on });
    return answer;
  }

  /** Runs a command if it is the hook's document. */
  run({ step, parameters }: NonNullable<Command['source']>, on: string): ScriptResult | undefined {
    if (step !== STEP) return undefined;
    const { result, message } = HookAnswer.parse(this.call(JSON.parse(atob(parameters[EVENT_PARAMETER] ?? '')), on));
    return {
      exitCode: { continue: 0, wait: WAIT_EXIT_CODE, fail: 1 }[result],
      stdout: message ?? '',
      stderr: message ?? '',
    };
  }
}
