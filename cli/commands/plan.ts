import { blockersIn, finding } from '../../core/api/findings.ts';
import { type Plan, planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { Connection } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, type Options, requestFor, type UpgradeOptions } from '../invocation.ts';
import { asMarkdown } from '../plan/markdown.ts';
import { isApplicable, outlineOf, type PlannedRequest, type PlanOptions } from '../plan/outline.ts';
import { withLimitsOf } from '../plan/over-ssh.ts';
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
