import { expect, it } from 'vitest';
import type * as z from 'zod';
import { Message } from '../../../core/api/queue-message.ts';
import { UpgradeRequest } from '../../../core/api/request.ts';
import { problemsIn } from '../../../core/api/validation-errors.ts';

function errorOf(schema: z.ZodType, input: unknown) {
  const { error } = schema.safeParse(input);
  if (!error) throw new Error('The input was accepted.');
  return error;
}

const REQUEST = { cluster: 'production', to: 'v1.34.3' };

it('names the key that was meant, in the kind of event that was sent', () => {
  const event = { id: '1', 'detail-type': 'Upgrade Requested', detail: { ...REQUEST, planonly: true } };
  expect(problemsIn(errorOf(Message, event), Message)).toBe('detail.planonly: no such key; did you mean "planOnly"?');
});

it('never offers the key that it refuses, although another kind of event has it', () => {
  const event = { id: '1', 'detail-type': 'Upgrade Requested', detail: { ...REQUEST, reason: 'why not' } };
  expect(problemsIn(errorOf(Message, event), Message)).not.toMatch(/no such key.*reason/);
});

it('still names an unknown key without the schema', () => {
  expect(problemsIn(errorOf(UpgradeRequest, { ...REQUEST, planonly: true }))).toBe(
    'planonly: no such key; check its spelling, or remove it',
  );
});
