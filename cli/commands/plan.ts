import { blockersIn, finding } from '../../core/api/findings.ts';
import { type Plan, planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { Connection } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, type Options, requestFor, type UpgradeOptions } from '../invocation.ts';
import { asMarkdown } from '../plan/markdown.ts';
import { isApplicable, outlineOf, type PlannedRequest, type PlanOptions } from '../plan/outline.ts';
import { asText } from '../plan/text.ts';
import { type Session, withSession } from '../session.ts';
import { print, printJson } from '../terminal.ts';

export async function makePlan(connection: Connection, request: UpgradeRequest, { isQuiet = false } = {}) {
  const { run, plan } = await requestAndFollow(connection, { ...request, planOnly: true }, { isQuiet });
  if (plan && (run.state === 'planned' || blockersIn(plan.findings).length > 0)) return { run, plan };
  // The plan is stored before its rehearsal, and so may be there although the run has failed.
  const failure = finding(
    'cannot-plan',
    request.cluster,
    run.errors.join('\n'),
    "Look in the functions' log, and plan again.",
  );
  return { run, plan: { ...planOf([]), ...plan, findings: [failure, ...(plan?.findings ?? [])], review: undefined } };
}

function printPlan(run: PlannedRequest, plan: Plan, options: Options & PlanOptions) {
  const { review, ...rest } = plan;
  const applicable = review &&
    isApplicable(run) && { planId: run.id, digest: review.digest, expiresAt: review.expiresAt };
  if (options.output === 'json')
    printJson({ cluster: run.request.cluster, to: run.to || undefined, ...applicable, ...rest });
  else print({ text: asText, markdown: asMarkdown }[options.output](outlineOf(run, plan, options)));
}

/** Over ssh a run sees no Auto Scaling group, and so cannot keep one from replacing a node whose API server restarts. */
export const WITHOUT_AUTO_SCALING = finding(
  'no-auto-scaling-access',
  'ssh',
  'Over ssh, replank can neither see nor suspend an Auto Scaling group, or any other tool that replaces unhealthy nodes.',
  'If the nodes are in such a group, suspend its HealthCheck, ReplaceUnhealthy and AZRebalance until the run has ended.',
);

export const withLimitsOf = ({ ssh }: Options, plan: Plan): Plan =>
  ssh && plan.changes.length > 0 ? { ...plan, findings: [...plan.findings, WITHOUT_AUTO_SCALING] } : plan;

/** Makes a plan and prints it. Returns the exit code. */
export async function showPlan(session: Session, request: UpgradeRequest) {
  const { run, plan } = await makePlan(session, request);
  printPlan(run, withLimitsOf(session.options, plan), session.options);
  return EXIT_CODES[run.state];
}

export function planCommand(name: string, options: UpgradeOptions) {
  const request = requestFor(clusterNamed(name, options).name, { ...options, planOnly: true });
  return withSession(name, options, (session) => showPlan(session, request));
}

export async function apiOnlyPlanCommand(options: UpgradeOptions) {
  // Imported only now, so that other commands do not load client-node.
  const { run, plan } = await (await import('../kubeconfig/api-only.ts')).planFromKubeconfig(options);
  printPlan(run, plan, options);
  return EXIT_CODES[blockersIn(plan.findings).length > 0 ? 'blocked' : 'planned'];
}
