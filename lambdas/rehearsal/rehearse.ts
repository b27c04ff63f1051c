/** Carries out the rehearsal that the plan has prepared, and adds what it finds to that plan. */

import { uniq, uniqBy } from 'es-toolkit';
import { blockersIn } from '../../core/api/findings.ts';
import { describeRehearsal, planOf } from '../../core/api/plan.ts';
import { Rehearsal } from '../../core/rehearsal/rehearsal.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { decryptJson } from '../clients/store/encryption.ts';
import { loadControlPlane } from '../control-plane/context.ts';
import { sendChecksAhead, stepsAhead } from '../control-plane/send-ahead.ts';
import { describeBlockers, outcomeOf } from '../plan/output/outcome.ts';
import { journalOverrides } from '../plan/overrides.ts';
import { done, type StepFunction } from '../runtime/step.ts';
import { carryOut } from './trials.ts';

export const rehearse: StepFunction = async (context) => {
  const { run, records } = context;
  const rehearsed = await carryOut(context, await decryptJson(Rehearsal, await records.get('rehearsal')));
  const { findings } = rehearsed;
  const earlier = (await records.plan()) ?? planOf([]);
  // The plan could not know that an override was meant for one of these findings.
  const stillTrue = earlier.findings.filter(
    ({ code, subject }) => code !== 'override-unused' || !findings.some(({ id }) => id === subject),
  );
  const isBlocked = blockersIn(findings).length > 0;
  const plan = {
    ...earlier,
    findings: uniqBy([...stillTrue, ...findings], ({ id }) => id).sort((a, b) => a.severity.localeCompare(b.severity)),
    unchecked: uniq([...earlier.unchecked, ...rehearsed.unchecked]),
    rehearsal: rehearsed.summary,
    review: isBlocked ? undefined : earlier.review,
  };
  await records.amendPlan(plan);
  const note = describeRehearsal(plan.rehearsal);
  // A run has its outcome already if it is only a plan, or is about to park for an approval or a maintenance window.
  if (run.outcome) {
    const outcome = outcomeOf({ ...run, resumedFrom: run.resumedFrom && 'parked' }, plan, run.to);
    return done(note, isBlocked ? { outcome, reason: 'plan-blocked', awaiting: undefined } : undefined);
  }
  if (isBlocked) throw new StepFailed(describeBlockers(findings).join('\n'));
  await journalOverrides(context, findings);
  await sendChecksAhead(await loadControlPlane(context), await stepsAhead(context));
  return done(note);
};
