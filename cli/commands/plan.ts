import { finding } from '../../core/api/findings.ts';
import { planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import type { Connection } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, type UpgradeOptions } from '../invocation.ts';
import { asMarkdown } from '../plan/markdown.ts';
import { outlineOf } from '../plan/outline.ts';
import { asText } from '../plan/text.ts';
import { withSession } from '../session.ts';
import { print, printJson } from '../terminal.ts';

export async function makePlan(connection: Connection, request: UpgradeRequest) {
  const { run, plan } = await requestAndFollow(connection, { ...request, planOnly: true });
  const failure = () =>
    finding('cannot-plan', request.cluster, run.errors.join('\n'), "Look in the functions' log, and plan again.");
  return { run, plan: plan ?? planOf([failure()]) };
}

export function planCommand(name: string, options: UpgradeOptions) {
  const request = requestFor(clusterNamed(name, options).name, options);
  return withSession(name, options, async (session) => {
    const { run, plan } = await makePlan(session, request);
    const { review, ...rest } = plan;
    const applicable = review && { planId: run.id, digest: review.digest, expiresAt: review.expiresAt };
    if (options.output === 'json') printJson({ cluster: name, to: run.to || undefined, ...applicable, ...rest });
    else print({ text: asText, markdown: asMarkdown }[options.output](outlineOf(run, plan)));
    return EXIT_CODES[run.state];
  });
}
