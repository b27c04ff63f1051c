import { planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { reviewedPlan } from '../../lambdas/intake/reviewed-plan.ts';
import type { Connection } from '../deployment.ts';
import { detachable, noticeFor } from '../detaching.ts';
import { conclude, declined } from '../ending.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, requireConfirmable, type UpgradeOptions } from '../invocation.ts';
import { outlineOf } from '../plan/outline.ts';
import { asText } from '../plan/text.ts';
import { withSession } from '../session.ts';
import { confirm, say } from '../terminal.ts';
import { makePlan } from './plan.ts';

async function storedPlan({ runs }: Connection, cluster: string, id: string) {
  const run = await reviewedPlan(runs, cluster, id);
  return { run, plan: (await runs.recordsOf(id).plan()) ?? planOf([]) };
}

export function applyCommand(name: string, options: UpgradeOptions & { yes?: boolean }) {
  let request: UpgradeRequest = requestFor(clusterNamed(name, options).name, options);
  requireConfirmable(options);

  return withSession(name, options, async (session) => {
    const stored = request.plan ? await storedPlan(session, name, request.plan) : undefined;
    if (options.yes) say(`Applying to ${name}, in ${session.place}.`);
    else {
      const { run, plan } = stored ?? (await makePlan(session, request));
      say(`${asText(outlineOf(run, plan))}\n`);
      if (run.state !== 'planned') return EXIT_CODES.blocked;
      if (plan.changes.length === 0) return EXIT_CODES.planned;
      if (!(await confirm(`Apply this to ${name}, in ${session.place}?`))) return declined();
      // However long the question stood, what is done is what was shown.
      request = { cluster: name, plan: run.id, onFailure: request.onFailure };
    }
    const { run, plan } = await detachable(noticeFor(session), () => requestAndFollow(session, request));
    return conclude(session, run, { findings: plan?.findings ?? [] });
  });
}
