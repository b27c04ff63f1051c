/** Shows one cause as one finding, however many nodes it is on and however many checks it has failed. */
import { compact, partition } from 'es-toolkit';
import { type Finding, type FindingCode, listNames } from '../../core/api/findings.ts';
import { groupBy } from '../../core/grouping.ts';
import { forShell } from '../terminal.ts';
import type { Block } from './blocks.ts';

/** What a node that is down also fails. */
const OF_A_NODE_THAT_IS_DOWN: string[] = [
  'agent-offline',
  'component-unhealthy',
  'etcd-member-unhealthy',
  'mirror-pod-stale',
  'target-unhealthy',
] satisfies FindingCode[];

const nodeOf = ({ subject }: Finding) => subject.split('/')[0] ?? '';

/** The same for findings that differ only in their node. */
const shapeOf = (each: Finding) =>
  JSON.stringify([each.code, each.severity, each.overridden, each.subject, each.message, each.remedy])
    .replaceAll(nodeOf(each), '')
    .replace(/\bi-[0-9a-f]+/g, '');

function remedyOf([{ remedy, overridable, overridden }, ...others]: [Finding, ...Finding[]], ids: string[]) {
  if (overridden) return 'This is overridden, and that goes in the journal.';
  const flags = ids.map((id) => `--override ${forShell(id)}`).join(' ');
  return remedy + (overridable ? `\nTo go on all the same${others.length > 0 ? ', for each' : ''}: \`${flags}\`` : '');
}

export function findingBlocks(findings: Finding[]): Extract<Block, { kind: 'finding' }>[] {
  const down = new Set(findings.flatMap(({ code, subject }) => (code === 'node-not-ready' ? subject : [])));
  const [effects, causes] = partition(
    findings,
    (each) => OF_A_NODE_THAT_IS_DOWN.includes(each.code) && down.has(nodeOf(each)),
  );
  return [...groupBy(causes, (each) => [shapeOf(each)]).values()].map((alike) => {
    const [first, ...others] = alike;
    const subjects = alike.map(({ subject }) => subject);
    const following = first.code === 'node-not-ready' ? effects.filter((each) => subjects.includes(nodeOf(each))) : [];
    const more = [
      others.length > 0 && `The same holds for ${listNames(subjects.slice(1), 9)}.`,
      following.length > 0 && `That also causes ${listNames(following.map(({ code }) => code))}.`,
    ];
    return {
      kind: 'finding',
      id: first.id,
      label: first.overridden ? 'overridden' : first.severity,
      message: [first.message, ...compact(more)].join('\n'),
      remedy: remedyOf(
        alike,
        alike.map(({ id }) => id),
      ),
    };
  });
}
