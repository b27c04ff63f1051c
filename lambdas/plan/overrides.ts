/** Applying a run's overrides to its findings, and putting them on record. */

import { difference } from 'es-toolkit';
import { applyOverrides, blockersIn, type Finding, finding } from '../../core/api/findings.ts';
import { overridesOf, standingOverridesOf } from '../../core/api/overrides.ts';
import type { Run } from '../../core/run/run.ts';
import type { StepContext } from '../runtime/step.ts';

/** An expired override is named in the remedy, since its blocker comes as a surprise to a run that nobody watches. */
export function withOverrides(run: Run, findings: Finding[]) {
  return applyOverrides(findings, overridesOf(run)).map((each) => {
    const expired = each.severity === 'blocker' && run.settings.overrides?.find(({ id }) => id === each.id);
    return expired
      ? { ...each, remedy: `${each.remedy} Its override in clusters.yaml expired on ${expired.expires}.` }
      : each;
  });
}

/** Only the request's own overrides count. A standing override is there for whenever its blocker comes up. */
export const unusedOverrides = ({ intent: { override = [] } }: Run, findings: Finding[]) =>
  difference(
    override,
    blockersIn(findings).map(({ id }) => id),
  ).map((id) =>
    finding('override-unused', id, 'No blocker has this id.', "Check the override's spelling, or leave it out."),
  );

export async function journalOverrides({ run, runs }: StepContext, findings: Finding[]) {
  const journal = runs.journalOf(run.request.cluster);
  for (const { id, message } of findings.filter(({ overridden }) => overridden)) {
    const isRequested = run.intent.override?.includes(id);
    const standing = isRequested ? undefined : standingOverridesOf(run.settings).find((each) => each.id === id);
    const source = standing ? { by: 'clusters.yaml', reason: standing.reason } : { by: run.requestedBy };
    await journal.addOverride({ runId: run.id, finding: id, message, ...source, at: new Date().toISOString() });
  }
}
