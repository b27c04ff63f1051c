import { finding } from '../../core/api/findings.ts';
import { planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { Connection } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, type UpgradeOptions } from '../invocation.ts';
import { asMarkdown } from '../plan/markdown.ts';
import { isApplicable, outlineOf } from '../plan/outline.ts';
import { asText } from '../plan/text.ts';
import { type Session, withSession } from '../session.ts';
import { print, printJson } from '../terminal.ts';

export async function makePlan(connection: Connection, request: UpgradeRequest) {
  const { run, plan } = await requestAndFollow(connection, { ...request, planOnly: true });
  const failure = () =>
    finding('cannot-plan', request.cluster, run.errors.join('\n'), "Look in the functions' log, and plan again.");
  return { run, plan: plan ?? planOf([failure()]) };
}

/** Makes a plan and prints it. Returns the exit code. */
export async function showPlan(session: Session, request: UpgradeRequest) {
  const { output } = session.options;
  const { run, plan } = await makePlan(session, request);
  const { review, ...rest } = plan;
  const applicable = review &&
    isApplicable(run) && { planId: run.id, digest: review.digest, expiresAt: review.expiresAt };
  if (output === 'json') printJson({ cluster: session.name, to: run.to || undefined, ...applicable, ...rest });
  else print({ text: asText, markdown: asMarkdown }[output](outlineOf(run, plan)));
  return EXIT_CODES[run.state];
}

export function planCommand(name: string, options: UpgradeOptions) {
  const request = requestFor(clusterNamed(name, options).name, { ...options, planOnly: true });
  return withSession(name, options, (session) => showPlan(session, request));
}
