import { blockersIn, type Finding, listNames } from '../../core/api/findings.ts';
import type { Plan } from '../../core/api/plan.ts';
import { groupBy } from '../../core/grouping.ts';
import type { Run } from '../../core/run/run.ts';
import { counted, duration, forShell } from '../terminal.ts';

export type Block =
  | { kind: 'paragraph'; text: string }
  | { kind: 'table'; rows: string[][] }
  | { kind: 'list'; items: string[]; numbered?: boolean }
  | { kind: 'diff'; title: string; diff: string }
  | { kind: 'finding'; label: string; id: string; message: string; remedy: string };

/** A plan's content for people, which text.ts and markdown.ts render. */
export interface Outline {
  title: string;
  sections: { heading?: string; blocks: Block[] }[];
}

/** When more nodes than this have the same current and target version of a component, they share one row. */
const MAX_ROWS = 8;

const paragraph = (text: string): Block => ({ kind: 'paragraph', text });
const list = (items: string[], numbered?: boolean): Block[] =>
  items.length > 0 ? [{ kind: 'list', items, numbered }] : [];

const grouped = <T>(items: T[], keyOf: (item: T) => string) => [...groupBy(items, (item) => [keyOf(item)]).values()];

function versionsOf({ versions }: Plan): Block[] {
  const rows = grouped(versions, ({ component, current, target }) => [component, current, target].join()).flatMap(
    (alike) => (alike.length > MAX_ROWS ? { ...alike[0], node: `${alike.length} nodes` } : alike),
  );
  const cells = rows.map(({ component, node = '', current, target }) => [component, node, current, target]);
  return cells.length > 0 ? [{ kind: 'table', rows: [['COMPONENT', 'NODE', 'CURRENT', 'TARGET'], ...cells] }] : [];
}

/** Nodes whose changed lines are the same are shown once. */
export const diffsOf = ({ diffs }: Pick<Plan, 'diffs'>) =>
  grouped(diffs, ({ component, diff }) =>
    [component, ...diff.split('\n').filter((line) => /^[-+]/.test(line))].join('\n'),
  ).map((alike): Extract<Block, { kind: 'diff' }> => {
    const [{ component, subject, diff }] = alike;
    const nodes = alike.map((each) => each.subject);
    return { kind: 'diff', diff, title: subject === 'cluster' ? component : `${component} on ${listNames(nodes, 9)}` };
  });

function timeOf({ estimate, changes }: Plan): Block[] {
  if (!estimate || changes.length === 0) return [];
  const { seconds, apiDowntimeSeconds: down, basis } = estimate;
  const pace = basis ? `at the pace of run ${basis}` : 'by a guess, since the cluster has no run to go by';
  const api = down > 0 ? `The API is down for about ${duration(down)} of that.` : 'The API stays up.';
  return [paragraph(`About ${duration(seconds)} in all, ${pace}. ${api}`)];
}

const findingOf = ({ id, severity, message, remedy, overridable, overridden }: Finding): Block => ({
  kind: 'finding',
  id,
  message,
  label: overridden ? 'overridden' : severity,
  remedy: overridden
    ? 'The request accepts this, and that goes in the journal.'
    : remedy + (overridable ? `\nTo go on all the same: \`--override ${forShell(id)}\`` : ''),
});

function verdictOf({ id, kind, request: { cluster }, to }: Run, { findings, changes, review }: Plan) {
  const blockers = blockersIn(findings).length;
  const counts = `${counted(blockers, 'blocker')} and ${counted(findings.length - blockers, 'warning')}.`;
  if (!review) return `${counts} Nothing was changed.`;
  if (changes.length === 0) return `${cluster} is at ${to} already. There is nothing to do.`;
  // Only a plan made by `replank plan` can be applied by its id. An upgrade carries out its own plan.
  const apply =
    kind === 'plan'
      ? `To do just this, until ${review.expiresAt.replace(/:\d\d\.\d+/, '')}: \`replank apply ${cluster} --plan ${id}\`\n`
      : '';
  return `${counted(changes.length, 'change')}, ${counts}\n${apply}Digest: ${review.digest}`;
}

function orderOfWork({ to }: Run, { hops, order }: Plan) {
  return (hops.length > 0 ? hops : [to]).flatMap((hop, index) => {
    const parts = order.filter((part) => part.hop === index + 1);
    const items = parts.map(({ title, seconds }) => `${title} (${duration(seconds)})`);
    return [...(hops.length > 1 ? [paragraph(`Hop ${index + 1}, to ${hop}:`)] : []), ...list(items, true)];
  });
}

/** The changes that neither the table of versions nor a diff shows. */
function otherChanges({ changes }: Plan) {
  return changes
    .filter(({ method, component }) => method === 'renew' || ['AMI', 'patch', 'cordon', 'node'].includes(component))
    .slice(0, 30)
    .map(({ subject, component, from, to, method }) =>
      method === 'renew'
        ? `${subject}: ${component} restarts with new certificates`
        : `${subject}: ${component} from ${from} to ${to}`,
    );
}

export function outlineOf(run: Run, plan: Plan): Outline {
  const { to, intent, request } = run;
  const resolved =
    intent.to && intent.to !== to ? `, the newest patch of ${intent.to} that the source of binaries offers` : '';
  const sections = [
    { blocks: versionsOf(plan) },
    { heading: 'Order of work', blocks: [...orderOfWork(run, plan), ...timeOf(plan)] },
    { heading: 'What changes', blocks: [...diffsOf(plan), ...list(otherChanges(plan))] },
    { heading: 'Where automatic rollback ends', blocks: list(plan.rollback) },
    {
      heading: 'Pulled by this plan, to ask about flags',
      blocks: list(plan.pulled.map(({ node, image }) => `${image} on ${node}`)),
    },
    { heading: 'Not checked', blocks: list(plan.unchecked) },
    { heading: 'Findings', blocks: plan.findings.map(findingOf) },
    { blocks: [paragraph(verdictOf(run, plan))] },
  ];
  return {
    title: `Plan for ${request.cluster}${to && `: ${intent.to ? 'to' : 'at'} ${to}${resolved}`}`,
    sections: sections.filter(({ blocks }) => blocks.length > 0),
  };
}
