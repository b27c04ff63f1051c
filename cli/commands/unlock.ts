import { holdsCluster } from '../../core/run/run.ts';
import { untilTaken } from '../follow.ts';
import type { OrderOptions } from '../invocation.ts';
import { give, withLatestRun } from '../operator-actions.ts';
import { readDossier } from '../run/details.ts';
import { leftoversIn } from '../run/leftovers.ts';
import { print } from '../terminal.ts';

export const unlockCommand = (name: string, options: OrderOptions) =>
  withLatestRun('unlock', name, options, async (session, run) => {
    const { runs } = session;
    await give(session, 'unlock', run, options);
    await untilTaken(`${name} is still locked`, async () => !holdsCluster((await runs.find(run.id)) ?? run));
    const dossier = await readDossier(runs, run);
    const turns = dossier.windows
      .flatMap((each) => each.turns)
      .map(
        ({ name, state, replacement }) =>
          `${name} was left ${state}${replacement?.instanceId ? `, with the replacement ${replacement.instanceId}` : ''}.`,
      );
    const remedies = leftoversIn(dossier).map(({ remedy }) => remedy);
    print([`${name} is free. A new run will do what run ${run.id} left undone.`, ...turns, ...remedies].join('\n'));
    return 0;
  });
