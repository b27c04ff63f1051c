import { writeFile } from 'node:fs/promises';
import { mapConcurrently } from '../../core/concurrency.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';
import type { Run } from '../../core/run/run.ts';
import type { Options } from '../invocation.ts';
import { reportPage } from '../report/page.ts';
import { readRunDetails } from '../run/details.ts';
import { historyOf } from '../run/history.ts';
import { summaryOf } from '../run/summary.ts';
import { latestRun, runWithId, type Session, withSession } from '../session.ts';
import { print } from '../terminal.ts';

async function reportOf(session: Session, run: Run) {
  const { runs, place, options } = session;
  const [summary, details, history] = await Promise.all([
    summaryOf(session, run, options),
    readRunDetails(runs, run),
    historyOf(runs, run.request.cluster, { run: run.id, commands: false }),
  ]);
  // A `turn` record says why the run began a new segment of steps, such as a rollback or a resume.
  const segmentReasons = await mapConcurrently([...details.segments.keys()], (segment) =>
    runs.recordsOf(run.id).find('turn', String(segment)),
  );
  return reportPage({ summary, details, segmentReasons, history, place, now: session.now() });
}

export const reportCommand = (name: string, options: Options & { run?: string; out?: string }) =>
  withSession(name, options, async (session) => {
    const run = await (options.run === undefined ? latestRun(session) : runWithId(session, options.run));
    const { out = `replank-${name}-${run.id}.html` } = options;
    await writeFile(out, await reportOf(session, run)).catch((error: unknown) => {
      throw new Refused(`The report could not be written: ${messageOf(error)}. Name another file with --out.`);
    });
    print(out);
    return 0;
  });
