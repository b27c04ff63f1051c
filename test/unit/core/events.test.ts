import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { ApprovalRequest } from '../../../core/api/approval.ts';
import { HookEvent } from '../../../core/api/hooks.ts';
import { OperatorActionDetail } from '../../../core/api/operator-actions.ts';
import { UpgradeRequest } from '../../../core/api/request.ts';
import { Reason, StateChangedEvent } from '../../../core/api/state-changes.ts';

const manual = readFileSync('docs/automation.md', 'utf8');

// `npx vitest run events --update` writes them.
it.each([
  ['upgrade-requested', UpgradeRequest],
  ['order', OperatorActionDetail],
  ['approval', ApprovalRequest],
  ['hook', HookEvent],
  ['state-changed', StateChangedEvent.shape.detail],
])('docs/schemas/%s.json is current', async (name, schema) => {
  const json = JSON.stringify(z.toJSONSchema(schema, { io: 'input' }), null, 2);
  await expect(`${json}\n`).toMatchFileSnapshot(`../../../docs/schemas/${name}.json`);
});

it("the manual's example is an event", () => {
  const example = JSON.parse(/```json\n(.*?)```/s.exec(manual)?.[1] ?? '');
  expect(StateChangedEvent.parse(example)).toEqual(example);
});

it('the manual has every reason', () => {
  expect(Reason.options.filter((reason) => !manual.includes(`\`${reason}\``))).toEqual([]);
});
