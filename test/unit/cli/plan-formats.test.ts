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
const outline = (plan: object, options = {}) => outlineOf(RUN, Plan.parse({ findings: [], ...plan }), options);
const kubelet = (node: string) => ({ component: 'kubelet', node, current: 'v1.33.4', target: 'v1.34.3' });

const change = (subject: string, component: string, method = 'swap') => ({
  subject,
  component,
  method,
  from: 'v1.33.4',
  to: 'v1.34.3',
});
const CLEAN = {
  versions: [kubelet('cp1')],
  changes: [
    ...['cp1', 'cp2'].flatMap((node) => [change(node, 'kube-apiserver'), change(node, 'kube-scheduler')]),
    ...Array.from({ length: 40 }, (_, index) => change(`w${index}`, 'kubelet', 'replace')),
  ],
  hops: ['v1.34.3'],
  order: [{ title: 'Prepull images', seconds: 90 }],
  estimate: { seconds: 610, apiDowntimeSeconds: 40, basis: 'abc' },
  diffs: ['cp1', 'cp2'].map((subject) => ({ subject, component: 'etcd', diff: ` name: ${subject}\n-a\n+b` })),
  unchecked: ['The weather.'],
  review: { digest: 'sha256:ab', expiresAt: '2026-01-04T10:20:30.000Z', facts: {} },
};

it('begins with the verdict, says which patch a minor stands for, merges rows that are alike, and ends with how to apply it', () => {
  expect(
    asText(outline(CLEAN)),
  ).toBe(`Ready: the upgrade of prod to v1.34.3, the newest release of v1.34 that the source of binaries offers, has no blocker.

It takes about 10m, at the pace of run abc. The API is down for about 40s of that.

WHAT CHANGES
COMPONENT                       WHERE     FROM     TO       HOW
kube-apiserver, kube-scheduler  cp1, cp2  v1.33.4  v1.34.3
kubelet                         40 nodes  v1.33.4  v1.34.3  replaced

ORDER OF WORK
 1. Prepull images (1m30s)

--diff shows 1 diff. --verbose shows what was not checked.
To do just this, until 2026-01-04T10:20Z: \`replank apply prod --plan 0123456789abcdef\`
Digest: sha256:ab`);
});

it('shows diffs on request, and always for a change of configuration', () => {
  const DIFFS = 'DIFFS\netcd on cp1, cp2\n   name: cp1\n  -a\n  +b';
  expect(asText(outline(CLEAN, { diff: true }))).toContain(DIFFS);
  expect(asText(outline(CLEAN, { verbose: true }))).toContain(`${DIFFS}\n\nNOT CHECKED\n- The weather.`);
  expect(
    asText(outlineOf({ ...RUN, intent: { configuration: {} } }, Plan.parse({ findings: [], ...CLEAN }))),
  ).toContain(DIFFS);
});

it('puts the blockers before the changes, and shows one cause once', () => {
  const edit = (node: string) => finding('disk-full', node, `The disk of ${node} is full.`, 'Free some space.');
  const findings = [
    ...['cp1', 'cp2'].map(edit),
    finding('node-not-ready', 'cp3', 'The Node cp3 is not Ready.', 'Repair it.'),
    ...['etcd', 'kube-apiserver'].map((component) => finding('component-unhealthy', `cp3/${component}`, '', '')),
    finding('component-unhealthy', 'cp1/etcd', 'etcd is down on cp1.', 'Repair etcd.'),
    finding('no-auto-scaling-access', 'ssh', 'No access.', 'None.'),
  ];
  const text = asText(outline({ ...CLEAN, findings, review: undefined }));
  expect(text).toMatch(/^Blocked: .* has 3 blockers and 1 warning\.\n\nBLOCKERS\n.*WARNINGS\n.*WHAT CHANGES/s);
  expect(text).toContain('The same holds for cp2.');
  expect(text).toContain('`--override disk-full:cp1 --override disk-full:cp2`');
  expect(text).toContain('The Node cp3 is not Ready.\n  That also causes component-unhealthy.');
  expect(text).toContain('component-unhealthy:cp1/etcd');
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
      outline(
        {
          findings: [finding('downgrade', 'x', HOSTILE, '')],
          versions: [kubelet(HOSTILE)],
          unchecked: [HOSTILE],
        },
        { output: 'markdown' },
      ),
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
    ).toEqual([5, 5, 5]);
  });

  it('fences a diff with more backticks than it has', () => {
    expect(
      asMarkdown(
        outline({ diffs: [{ subject: 'cp1', component: 'etcd', diff: '+a\n```\n<b>' }] }, { output: 'markdown' }),
      ),
    ).toContain('````diff\n+a\n```\n<b>\n````');
  });
});

it("does not offer to apply a run's own plan, which --plan would refuse", () => {
  const changes = [{ subject: 'cp1', component: 'etcd', from: 'a', to: 'b', method: 'swap' }];
  const review = { digest: 'sha256:ab', expiresAt: '2026-01-04T10:20:00.000Z', facts: {} };
  const text = asText(
    outlineOf({ ...RUN, kind: 'upgrade', request: { cluster: 'prod' } }, Plan.parse({ findings: [], changes, review })),
  );
  expect(text).toMatch(/\n\nDigest: sha256:ab$/);
});
