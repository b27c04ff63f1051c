import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { applyOverrides, blockersIn, capFindings, FINDINGS, finding } from '../../../core/api/findings.ts';
import { selects } from '../../../core/policy/selectors.ts';

it('has an entry in the manual for every code, of the right kind, and for no other', () => {
  const rows = [...readFileSync('docs/findings.md', 'utf8').matchAll(/^\| `([a-z0-9-]+)` \| (\w+) \|/gm)];
  expect(Object.fromEntries(rows.map(([, code, kind]) => [code, kind]))).toEqual(FINDINGS);
});

it('lets an override through the one finding that it names, if that can be overridden', () => {
  const findings = [
    finding('disk-full', 'cp1', '', ''),
    finding('disk-full', 'cp2', '', ''),
    finding('etcd-alarm', 'NOSPACE', '', 'Do.'),
  ];
  expect(applyOverrides(findings, ['disk-full:cp1', 'etcd-alarm:NOSPACE', 'disk-full'])).toMatchObject([
    { id: 'disk-full:cp2', severity: 'blocker' },
    { id: 'etcd-alarm:NOSPACE', severity: 'blocker', remedy: 'Do. This cannot be overridden.' },
    { id: 'disk-full:cp1', severity: 'warning', overridden: true },
  ]);
});

it('makes one finding of those with one id, and says nothing twice', () => {
  const findings = ['a', 'b', 'a'].map((message) => finding('disk-full', 'cp1', message, 'Do.'));
  expect(applyOverrides(findings)).toMatchObject([{ message: 'a\nb', remedy: 'Do.' }]);
});

it('shows a hundred of a code, and never overridden ones in place of a blocker', () => {
  const all = Array.from({ length: 300 }, (_, index) => finding('disk-full', `w${index}`, '', ''));
  const shown = capFindings(
    applyOverrides(
      all,
      all.slice(0, 299).map(({ id }) => id),
    ),
  );
  expect([shown.length, blockersIn(shown)[0]?.subject, shown.at(-1)?.message]).toEqual([
    101,
    'w299',
    '200 more findings have this code.',
  ]);
});

it.each([
  [{}, true],
  [{ matchLabels: { app: 'web', tier: 'a' } }, false],
  [
    {
      matchExpressions: [
        { key: 'app', operator: 'In', values: ['web'] },
        { key: 'constructor', operator: 'DoesNotExist' },
      ],
    },
    true,
  ],
  [{ matchExpressions: [{ key: 'tier', operator: 'NotIn', values: [''] }] }, true],
  [{ matchExpressions: [{ key: 'tier', operator: 'Exists' }] }, false],
])('the selector %j selects a pod of the app web: %s', (selector, expected) =>
  expect(selects(selector, { app: 'web' })).toBe(expected),
);
