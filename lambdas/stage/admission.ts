import { Refused } from '../model/errors.ts';
import { runIdOf, type UpgradeRequest } from '../model/request.ts';
import { newRun } from '../model/run.ts';
import type { Runs } from '../store/runs.ts';
import { settingsOf } from '../store/settings.ts';

const gist = ({ to, etcdImageTag, onFailure, planOnly = false }: UpgradeRequest) =>
  JSON.stringify([to, etcdImageTag, onFailure, planOnly]);

/** The run that a request stands for. It is created the first time that the request is seen. */
export async function admit(runs: Runs, request: UpgradeRequest & { id: string }) {
  const run = await runs.create(
    newRun(runIdOf(request.cluster, request.id), request, await settingsOf(request.cluster)),
  );
  if (gist(run.request) !== gist(request)) {
    throw new Refused(
      `The id "${request.id}" was used for another request, which started run ${run.id}. Give this one a new id.`,
    );
  }
  return run;
}
