/** What a plan shows to people, and in which order: its verdict, what blocks it, and what will change. */

import { compact, partition } from 'es-toolkit';
import { listNames } from '../../core/api/findings.ts';
import { describeRehearsal, type Plan } from '../../core/api/plan.ts';
import { asksForChange, describeNothingToDo, describeScope, kindOfChange } from '../../core/api/scope.ts';
import { counted } from '../../core/counted.ts';
import type { Run } from '../../core/run/run.ts';
import { commandsFor, type Options } from '../invocation.ts';
import { describeRun } from '../run/title.ts';
import { roughDuration } from '../terminal.ts';
import type { Block, Outline } from './blocks.ts';
import { findingBlocks } from './findings.ts';
import {
  addonsTable,
  certificatesTable,
  changesTable,
  grouped,
  hooksTable,
  rollbackRowsOf,
  versionsTable,
} from './tables.ts';

/** A plan from a kubeconfig alone is of no run, and so has no `id`. */
export type PlannedRequest = Pick<Run, 'id' | 'kind' | 'request' | 'intent' | 'to' | 'succeededAt'>;

export type PlanOptions = Partial<Options> & { diff?: boolean; verbose?: boolean };

const paragraph = (...lines: (string | false | undefined)[]): Block[] =>
  compact(lines).length > 0 ? [{ kind: 'paragraph', text: compact(lines).join('\n') }] : [];
const list = (items: string[], numbered?: boolean): Block[] =>
  items.length > 0 ? [{ kind: 'list', items, numbered }] : [];

/** Nodes whose changed lines are the same are shown once. */
export const diffsOf = ({ diffs }: Pick<Plan, 'diffs'>) =>
  grouped(diffs, ({ component, diff }) =>
    [component, ...diff.split('\n').filter((line) => /^[-+]/.test(line))].join('\n'),
  ).map((alike): Extract<Block, { kind: 'diff' }> => {
    const [{ component, subject, diff }] = alike;
    const nodes = alike.map((each) => each.subject);
    return { kind: 'diff', diff, title: subject === 'cluster' ? component : `${component} on ${listNames(nodes, 9)}` };
  });

/** Only a plan of a change, made by `replank plan`, can be applied by its id. An upgrade carries out its own plan. */
export const isApplicable = ({ kind, intent, request }: PlannedRequest) =>
  kind === 'plan' && asksForChange(intent) && !request.resumeOf;

function subjectOf(run: PlannedRequest) {
  const { to, intent, request } = run;
  const scope = describeScope(intent, request.cluster);
  if (kindOfChange(intent) !== 'upgrade' || run.kind === 'rollback') return describeRun(run);
  if (!asksForChange(intent)) return `${scope}${to && `, at ${to},`}`;
  if (!intent.to) return `the change to ${scope}`;
  const resolved =
    to && intent.to !== to ? `, the newest release of ${intent.to} that the source of binaries offers,` : '';
  return `the ${request.resumeOf ? 'rest of the ' : ''}upgrade of ${scope} to ${to || intent.to}${resolved}`;
}

function verdictOf(run: PlannedRequest, { changes }: Plan, blockers: number, warnings: number) {
  const { id, intent, request, to } = run;
  const andWarnings = warnings > 0 ? ` and ${counted(warnings, 'warning')}` : '';
  if (blockers > 0) return `Blocked: ${subjectOf(run)} has ${counted(blockers, 'blocker')}${andWarnings}.`;
  const isIdle = asksForChange(intent) && changes.length === 0 && !request.resumeOf;
  if (isIdle) return `Nothing to do: ${describeNothingToDo(intent, request.cluster, to)}`;
  const verdict = id ? (asksForChange(intent) ? 'Ready' : 'Healthy') : 'Clear, as far as the API shows';
  return `${verdict}: ${subjectOf(run)} has no blocker${andWarnings}.`;
}

function timeOf({ estimate, changes }: Plan) {
  if (!estimate || changes.length === 0) return undefined;
  const { seconds, apiDowntimeSeconds: down, basis } = estimate;
  const pace = basis ? `at the pace of run ${basis}` : 'by a guess, since the cluster has no run to go by';
  const api = down > 0 ? `The API is down for about ${roughDuration(down)} of that.` : 'The API stays up.';
  return `It takes about ${roughDuration(seconds)}, ${pace}. ${api}`;
}

const orderOfWork = ({ to }: PlannedRequest, { hops, order }: Plan) =>
  (hops.length > 0 ? hops : [to]).flatMap((hop, index) => {
    const items = order.flatMap(({ title, seconds, hop: number }) =>
      number === index + 1 ? `${title} (${roughDuration(seconds)})` : [],
    );
    return [...paragraph(hops.length > 1 && `Hop ${index + 1}, to ${hop}:`), ...list(items, true)];
  });

function nextOf(run: PlannedRequest, { changes, review }: Plan, options: PlanOptions) {
  if (!run.id) return ['With --ssh, the plan checks the nodes too, and rehearses the upgrade on a copy of the data.'];
  if (!review || !asksForChange(run.intent)) return [];
  if (run.request.resumeOf) return ['To go on, run the same command without --dry-run.'];
  if (changes.length === 0) return [];
  const apply = commandsFor(run.request.cluster, options)('apply', '--plan', run.id);
  const until = review.expiresAt.replace(/:\d\d\.\d+/, '');
  return [isApplicable(run) && `To do just this, until ${until}: \`${apply}\``, `Digest: ${review.digest}`];
}

export function outlineOf(run: PlannedRequest, plan: Plan, options: PlanOptions = {}): Outline {
  const { intent } = run;
  const isChange = asksForChange(intent);
  const [blockers, warnings] = partition(findingBlocks(plan.findings), ({ label }) => label === 'blocker');
  const isVerbose = options.verbose || options.output === 'markdown';
  // A change of configuration is nothing but its diffs.
  const showsDiffs = isVerbose || options.diff || intent.configuration !== undefined;
  // A plan that is incomplete must not look complete.
  const showsUnchecked = isVerbose || !run.id || plan.versions.length === 0;
  const changes: Block[] =
    run.kind === 'rollback' ? [{ kind: 'table', rows: rollbackRowsOf(plan.changes) }] : changesTable(plan.changes);
  const pulled = plan.pulled.map(({ node, image }) => `${image} on ${node}`);
  const onRequest = [
    !showsDiffs && plan.diffs.length > 0 && `--diff shows ${counted(diffsOf(plan).length, 'diff')}.`,
    !showsUnchecked &&
      plan.unchecked.length > 0 &&
      `--verbose shows what was not checked${plan.rollback.length > 0 ? ', and where automatic rollback ends' : ''}.`,
  ];
  const sections = [
    {
      blocks: paragraph(blockers.length === 0 && timeOf(plan), plan.rehearsal.ran && describeRehearsal(plan.rehearsal)),
    },
    { heading: 'Blockers', blocks: blockers },
    { heading: 'Warnings', blocks: warnings },
    plan.changes.length > 0
      ? { heading: 'What changes', blocks: changes }
      : { heading: 'Versions', blocks: versionsTable(plan) },
    {
      heading: 'Certificates',
      blocks: !isChange || intent.kind === 'renew-certificates' ? certificatesTable(plan) : [],
    },
    { heading: 'Order of work', blocks: orderOfWork(run, plan) },
    { heading: 'Hooks', blocks: hooksTable(plan) },
    { heading: isChange ? 'Diffs' : 'Drift from what kubeadm generates', blocks: showsDiffs ? diffsOf(plan) : [] },
    { heading: 'Add-ons that replank does not upgrade', blocks: isVerbose ? addonsTable(plan, run.to) : [] },
    { heading: 'Where automatic rollback ends', blocks: isVerbose ? list(plan.rollback) : [] },
    { heading: 'Pulled by this plan, to ask about flags', blocks: isVerbose ? list(pulled) : [] },
    { heading: 'Not checked', blocks: showsUnchecked ? list(plan.unchecked) : [] },
    { blocks: paragraph(compact(onRequest).join(' '), ...nextOf(run, plan, options)) },
  ];
  return {
    title: verdictOf(run, plan, blockers.length, warnings.length),
    sections: sections.filter(({ blocks }) => blocks.length > 0),
  };
}
