import { holdsCluster } from '../../core/run/run.ts';
import { awaitDispatcher } from '../follow.ts';
import type { ActionOptions } from '../invocation.ts';
import { sendAction, withLatestRun } from '../operator-actions.ts';
import { readRunDetails } from '../run/details.ts';
import { leftoversIn } from '../run/leftovers.ts';
import { print } from '../terminal.ts';

export const unlockCommand = (name: string, options: ActionOptions) =>
  withLatestRun('unlock', name, options, async (session, run) => {
    const { runs } = session;
    await sendAction(session, 'unlock', run, options);
    await awaitDispatcher(`${name} is still locked`, async () => !holdsCluster((await runs.find(run.id)) ?? run));
    const details = await readRunDetails(runs, run);
    const inProgress = details.poolRollouts.flatMap((each) => each.turns);
    const nodes = inProgress.map(({ name, state, replacement }) => {
      const replacedBy = replacement?.instanceId ? `, with the replacement ${replacement.instanceId}` : '';
      return `${name} was left ${state}${replacedBy}.`;
    });
    const remedies = leftoversIn(details).map(({ remedy }) => remedy);
    print([`${name} is free. A new run will do what run ${run.id} left undone.`, ...nodes, ...remedies].join('\n'));
    return 0;
  });
