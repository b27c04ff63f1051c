import { kindOf } from '../api/request.ts';
import { firstStepsOf } from '../procedures/procedures.ts';
import { FINISH } from '../procedures/steps.ts';
import type { Position, Run } from './run.ts';

export function newRun(
  given: Pick<Run, 'id' | 'request' | 'requestedBy' | 'intent' | 'to' | 'onFailure' | 'settings' | 'movedServer'> &
    Pick<Run, 'hop' | 'via' | 'soak'>,
): Run {
  const now = new Date().toISOString();
  const kind = kindOf(given.request, given.intent);
  const step = firstStepsOf(kind)[0] ?? FINISH;
  const position: Position = { leg: 0, direction: 'forward', index: 0, step, since: now };
  const untried = { attempt: 1, noReturn: {}, fence: 0, errors: [], revision: 0 };
  const status = { state: 'queued', reason: 'requested' } as const;
  const changes = [{ ...status, sequence: 1, at: now, message: '' }];
  return { ...given, kind, ...status, changes, createdAt: now, position, ...untried };
}
