import { planOf } from '../../core/api/plan.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { reviewedPlan } from '../../lambdas/intake/reviewed-plan.ts';
import type { Connection } from '../deployment.ts';
import { detachable, detachNotice } from '../detaching.ts';
import { declined, reportOutcome } from '../ending.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, requireConfirmable, type UpgradeOptions } from '../invocation.ts';
import { outlineOf } from '../plan/outline.ts';
import { WITHOUT_AWS, withLimitsOf } from '../plan/over-ssh.ts';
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
    if (options.yes) {
      say(`Applying to ${name}, in ${session.place}.`);
      if (options.ssh) say(`${WITHOUT_AWS.message} ${WITHOUT_AWS.remedy}`);
    } else {
      const { run, plan } = stored ?? (await makePlan(session, request));
      say(`${asText(outlineOf(run, withLimitsOf(options, plan), options))}\n`);
      if (run.state !== 'planned') return EXIT_CODES.blocked;
      if (plan.changes.length === 0) return EXIT_CODES.planned;
      if (!(await confirm(`Apply this to ${name}, in ${session.place}?`))) return declined();
      // Apply the plan by its id, so that the run does what was shown however long the user took to answer.
      request = { cluster: name, plan: run.id, onFailure: request.onFailure };
    }
    const { run, plan } = await detachable(detachNotice(session), () => requestAndFollow(session, request));
    return reportOutcome(session, run, { findings: plan?.findings ?? [] });
  });
}
