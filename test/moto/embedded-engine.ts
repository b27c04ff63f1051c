import { StateMachine } from 'aws-local-stepfunctions';
import { vi } from 'vitest';

/** The Task states that the embedded engine enters in the execution that `start` brings about, by its own event log. */
export async function embeddedTasks(start: () => Promise<unknown>) {
  const run = vi.spyOn(StateMachine.prototype, 'run');
  try {
    await start();
    const { value } = await vi.waitUntil(() => run.mock.results[0], 30_000);
    const { eventLogs }: ReturnType<StateMachine['run']> = value;
    const tasks: string[] = [];
    for await (const event of eventLogs) {
      if (event.type === 'StateEntered' && event.state.type === 'Task') tasks.push(event.state.name);
    }
    return tasks;
  } finally {
    run.mockRestore();
  }
}
