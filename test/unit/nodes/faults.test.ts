import { readFileSync } from 'node:fs';
import { EC2ServiceException } from '@aws-sdk/client-ec2';
import { afterEach, expect, it, vi } from 'vitest';
import { NotYet } from '../../../core/run/errors.ts';
import { classify } from '../../../lambdas/nodes/pools/faults.ts';
import { NO_WORKER } from '../../../lambdas/nodes/resetting.ts';
import { logger } from '../../../lambdas/runtime/lambda.ts';

afterEach(() => void vi.restoreAllMocks());

const fromEc2 = (name: string, httpStatusCode = 400) =>
  new EC2ServiceException({ name, message: 'no', $fault: 'client', $metadata: { httpStatusCode } });

function outcomeOf(error: unknown) {
  const logged: string[] = [];
  for (const level of ['warn', 'error'] as const)
    vi.spyOn(logger, level).mockImplementation(() => void logged.push(level));
  const { name, message } = classify(error, 'w1');
  return [name, message, logged];
}

it.each([
  fromEc2('Throttling'),
  fromEc2('Unavailable', 503),
  fromEc2('InternalFailure', 507),
  fromEc2('InvalidInstanceID.NotFound'),
  Object.assign(new Error('no'), { code: 'ECONNRESET' }),
])('waits after %s, and logs it', (error) =>
  expect(outcomeOf(error)).toEqual(['NotYet', `${error.name}: no`, ['warn']]),
);

it.each([fromEc2('AccessDenied', 403), fromEc2('UnauthorizedOperation', 403), new TypeError('no')])(
  'fails after %s, and logs it',
  (error) => expect(outcomeOf(error)).toEqual(['StepFailed', `${error.name}: no`, ['error']]),
);

it('logs nothing for ordinary waiting', () => expect(outcomeOf(new NotYet('soon'))).toEqual(['NotYet', 'soon', []]));

it("recognizes the reset script's refusal of a control-plane node", () =>
  expect(readFileSync('ssm/scripts/reset.sh', 'utf8')).toContain(NO_WORKER));
