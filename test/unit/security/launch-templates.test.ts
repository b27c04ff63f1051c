import { expect, it } from 'vitest';
import { checkGroups } from '../../../lambdas/plan/checks/groups.ts';

it.each([
  ['ours', false, undefined],
  [undefined, false, 'may neither launch'],
  ['another', false, 'may neither launch'],
  ['ours', true, 'which replank may not set'],
])('a launch template that is tagged %s, and gives the tag: %s', (templateTag, givesTag, words) => {
  const source = { group: { name: 'workers', template: { id: 'lt-1' } }, amiTrusted: true, templateTag, givesTag };
  const found = [...checkGroups({ cluster: 'ours', groups: [], nodes: [], sources: [source] } as never)];
  expect(found).toMatchObject(words ? [{ subject: 'lt-1', message: expect.stringContaining(words) }] : []);
});
