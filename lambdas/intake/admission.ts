import { isDeepStrictEqual } from 'node:util';
import { intentOf, runIdOf, type UpgradeRequest } from '../../core/api/request.ts';
import { Refused } from '../../core/run/errors.ts';
import { isJournalled } from '../../core/run/kinds.ts';
import { newRun } from '../../core/run/new-run.ts';
import { describeRequest } from '../../core/run/run.ts';
import { withFlagsEncrypted } from '../clients/store/flag-secrets.ts';
import type { Runs } from '../clients/store/runs.ts';
import { settingsOf } from '../clients/store/settings.ts';
import { reviewedPlan } from './reviewed-plan.ts';

/** A request in a form that can be compared: with its defaults, and without its version or undefined fields. */
const normalize = ({ planOnly = false, diagnoseOnly = false, version: _, ...rest }: UpgradeRequest) =>
  JSON.parse(JSON.stringify({ ...rest, planOnly, diagnoseOnly }));

/** Returns the run of a request, and creates that run the first time the request is seen. */
export async function admit(runs: Runs, given: UpgradeRequest & { id: string }, requestedBy: string) {
  const request = await withFlagsEncrypted(given);
  const { cluster, plan } = request;
  const settings = await settingsOf(cluster);
  const reviewed = plan ? await reviewedPlan(runs, cluster, plan) : undefined;
  const { intent, to } = reviewed ?? { intent: intentOf(request), to: request.to ?? '' };
  const onFailure = request.onFailure ?? reviewed?.onFailure ?? settings.onFailure;
  const run = await runs.create(
    newRun({
      id: runIdOf(cluster, request.id),
      request,
      requestedBy,
      intent,
      to,
      onFailure,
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
    const text = describeRequest(run);
    await runs
      .journalOf(cluster)
      .addEntry('request', { kind: 'request', runId: run.id, at: run.createdAt, by: run.requestedBy, text });
  }
  return run;
}
