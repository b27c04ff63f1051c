import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';

/** Deletes the DaemonSets that pull images, if this run may have left any. */
export async function removePullers({ run, records }: StepContext) {
  const host = await records.find('pullers');
  if (!host || host.removed) return;
  await new Hosts(run, records).run(host, 'remove-pullers', {});
  await records.put('pullers', '', { ...host, removed: true });
}
