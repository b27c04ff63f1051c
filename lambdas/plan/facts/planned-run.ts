import type { StepContext } from '../../runtime/step.ts';

/** The run whose work is being planned. That is the step's own run, except in the dry run of a resume. */
export async function plannedRunOf(context: StepContext): Promise<StepContext> {
  const { run, runs } = context;
  const stopped = run.request.resumeOf && (await runs.find(run.request.resumeOf));
  return stopped ? { ...context, run: stopped, records: runs.recordsOf(stopped.id) } : context;
}
