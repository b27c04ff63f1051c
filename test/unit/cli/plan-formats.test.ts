import { describe, expect, it } from 'vitest';
import { asMarkdown } from '../../../cli/plan/markdown.ts';
import { outlineOf } from '../../../cli/plan/outline.ts';
import { asText } from '../../../cli/plan/text.ts';
import { finding } from '../../../core/api/findings.ts';
import { Plan } from '../../../core/api/plan.ts';
import type { Run } from '../../../core/run/run.ts';

const RUN = {
  id: '0123456789abcdef',
  kind: 'plan',
  request: { cluster: 'prod', planOnly: true },
  intent: { to: 'v1.34' },
  to: 'v1.34.3',
} as Run;
const outline = (plan: object) => outlineOf(RUN, Plan.parse({ findings: [], ...plan }));
const kubelet = (node: string) => ({ component: 'kubelet', node, current: 'v1.33.4', target: 'v1.34.3' });

it('says which patch a minor stands for, folds alike rows and diffs, and ends with how to apply it', () => {
  const text = asText(
    outline({
      versions: [
        { ...kubelet('cp1'), component: 'kube-apiserver' },
        ...Array.from({ length: 40 }, (_, index) => kubelet(`w${index}`)),
      ],
      changes: [{ subject: 'cp1', component: 'etcd', from: '1', to: '2', method: 'swap' }],
      hops: ['v1.34.3'],
      order: [{ title: 'Swap on cp1', seconds: 90 }],
      estimate: { seconds: 90, apiDowntimeSeconds: 40, basis: 'abc' },
      diffs: ['cp1', 'cp2'].map((subject) => ({ subject, component: 'etcd', diff: ` name: ${subject}\n-a\n+b` })),
      review: { digest: 'sha256:ab', expiresAt: '2026-01-04T10:20:30.000Z', facts: {} },
    }),
  );
  expect(text).toBe(`Plan for prod: to v1.34.3, the newest patch of v1.34 that the source of binaries offers

COMPONENT       NODE      CURRENT  TARGET
kube-apiserver  cp1       v1.33.4  v1.34.3
kubelet         40 nodes  v1.33.4  v1.34.3

ORDER OF WORK
 1. Swap on cp1 (1m30s)

About 1m30s in all, at the pace of run abc. The API is down for about 40s of that.

WHAT CHANGES
etcd on cp1, cp2
   name: cp1
  -a
  +b

1 change, 0 blockers and 0 warnings.
To do just this, until 2026-01-04T10:20Z: \`replank apply prod --plan 0123456789abcdef\`
Digest: sha256:ab`);
});

it('offers an override that a shell takes as one word', () => {
  expect(asText(outline({ findings: [finding('disk-full', "a b'$(c)", '', '')] }))).toContain(
    "--override 'disk-full:a b'\\''$(c)'",
  );
});

describe('Markdown', () => {
  const HOSTILE = '<img src=x> [a](https://b.test) ![c](d) **e** @team #1 | ``f` <g>\n# h\n```';

  it("keeps a cluster's words from becoming markup", () => {
    const markdown = asMarkdown(
      outline({
        findings: [finding('downgrade', 'x', HOSTILE, '')],
        versions: [kubelet(HOSTILE)],
        unchecked: [HOSTILE],
      }),
    );
    const outsideCode = markdown
      .replace(/(?<!`)`[^`\n]+`(?!`)/g, '')
      .replaceAll('<br>', '')
      .replace('**blocker**', '');
    expect(outsideCode).toContain('img src=x');
    expect(outsideCode).not.toMatch(/[<>[\]*`]|@team|https:\/\/|^# h| #1/m);
    expect(
      markdown
        .split('\n')
        .filter((line) => line.startsWith('|'))
        .map((line) => line.split('|').length),
    ).toEqual([6, 6, 6]);
  });

  it('fences a diff with more backticks than it has', () => {
    expect(asMarkdown(outline({ diffs: [{ subject: 'cp1', component: 'etcd', diff: '+a\n```\n<b>' }] }))).toContain(
      '````diff\n+a\n```\n<b>\n````',
    );
  });
});

it("does not offer to apply a run's own plan, which --plan would refuse", () => {
  const changes = [{ subject: 'cp1', component: 'etcd', from: 'a', to: 'b', method: 'swap' }];
  const review = { digest: 'sha256:ab', expiresAt: '2026-01-04T10:20:00.000Z', facts: {} };
  const text = asText(
    outlineOf({ ...RUN, kind: 'upgrade', request: { cluster: 'prod' } }, Plan.parse({ findings: [], changes, review })),
  );
  expect(text).toMatch(/0 warnings\.\nDigest: sha256:ab$/);
});
