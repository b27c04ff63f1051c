import { isDeepStrictEqual } from 'node:util';
import { pick } from 'es-toolkit';
import { withResumeOptions } from '../../core/api/intent.ts';
import { requireAllowedBy } from '../../core/api/plan-only.ts';
import { intentOf, runIdOf, type UpgradeRequest } from '../../core/api/request.ts';
import { Refused } from '../../core/run/errors.ts';
import { isJournalled } from '../../core/run/kinds.ts';
import { newRun } from '../../core/run/new-run.ts';
import { describeRequest, hasResumeToPlan } from '../../core/run/run.ts';
import { withFlagsEncrypted } from '../clients/store/flag-secrets.ts';
import type { Runs } from '../clients/store/runs.ts';
import { settingsOf } from '../clients/store/settings.ts';
import { reviewedPlan } from './reviewed-plan.ts';

/** A request in a form that can be compared: with its defaults, and without its version or undefined fields. */
const normalize = ({ planOnly = false, diagnoseOnly = false, version: _, ...rest }: UpgradeRequest) =>
  JSON.parse(JSON.stringify({ ...rest, planOnly, diagnoseOnly }));

/** A dry run of a resume plans from where the stopped run is. */
async function asResumed(runs: Runs, request: UpgradeRequest, id: string) {
  const run = await runs.lastOf(request.cluster);
  if (run?.id !== id || !hasResumeToPlan(run))
    throw new Refused(
      `Run ${id} is not an upgrade that is parked or halted on "${request.cluster}". Look at \`replank status\`.`,
    );
  return {
    ...pick(run, ['to', 'hop', 'via', 'onFailure']),
    soak: run.soak === 'over' ? run.soak : undefined,
    intent: withResumeOptions(run.intent, intentOf(request)),
  };
}

/** What a new run is to do: what its request says, or what the plan or the run that the request names does. */
async function purposeOf(runs: Runs, request: UpgradeRequest) {
  const { cluster, plan, resumeOf, to = '' } = request;
  if (resumeOf) return asResumed(runs, request, resumeOf);
  if (plan) return pick(await reviewedPlan(runs, cluster, plan), ['intent', 'to', 'onFailure']);
  return { intent: intentOf(request), to, onFailure: undefined };
}

/** Returns the run of a request, and creates that run the first time the request is seen. */
export async function admit(runs: Runs, given: UpgradeRequest & { id: string }, requestedBy: string) {
  const request = await withFlagsEncrypted(given);
  const { cluster } = request;
  const settings = await settingsOf(cluster);
  requireAllowedBy(settings, request);
  const purpose = await purposeOf(runs, request);
  const run = await runs.create(
    newRun({
      id: runIdOf(cluster, request.id),
      request,
      requestedBy,
      ...purpose,
      onFailure: request.onFailure ?? purpose.onFailure ?? settings.onFailure,
      settings,
      movedServer: (await runs.lastOf(cluster))?.movedServer,
    }),
  );
  if (!isDeepStrictEqual(normalize(await withFlagsEncrypted(run.request)), normalize(request))) {
    throw new Refused(
      `The id "${request.id}" was used for another request, which started run ${run.id}. Give this request a new id.`,
    );
  }
  if (run.state === 'queued' && isJournalled(run)) {
    await runs.markOpen(run.id);
    if (run.kind === 'backup') await runs.journalOf(cluster).saveLatestBackup(run.id);
    const text = describeRequest(run);
    await runs
      .journalOf(cluster)
      .addEntry('request', { kind: 'request', runId: run.id, at: run.createdAt, by: run.requestedBy, text });
  }
  return run;
}
