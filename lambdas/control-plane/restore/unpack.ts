import { StepFailed } from '../../../core/run/errors.ts';
import { memberOf } from '../../../core/run/records.ts';
import { chooseSnapshot } from '../../../core/run/snapshots.ts';
import { onEach } from '../../../core/together.ts';
import { downloadUrl } from '../../clients/aws/bucket.ts';
import { seal } from '../../clients/run-command/sealing.ts';
import { done, type StepFunction } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';
import { membershipOf } from '../membership.ts';

/**
 * No client may take a restored revision for one that it has seen. A billion is more than a cluster writes in a year,
 * and doubling passes all that earlier restores have added, whichever snapshots they used.
 */
const revisionsToSkip = (restores: number) => 1e9 * 2 ** Math.min(restores - 1, 19);

/** A member that joined since the run would be left running, with the data that the others give up. */
async function requireSameMembers({ all, etcd }: InHand) {
  const strangers = (await etcd()).members.filter(({ name }) => !all.some((node) => memberOf(node).name === name));
  if (strangers.length === 0) return;
  const names = strangers.map(({ name, id }) => name || id).join(', ');
  throw new StepFailed(`etcd has gained ${names} since the snapshot's run. Remove that from the control plane first.`);
}

/** Each node makes a data folder from the snapshot, beside the one in use. */
export const unpackSnapshot: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { run, runs, records, hosts, all } = hand;
  const orders = await runs.journalOf(run.request.cluster).orders();
  const BUMP = String(revisionsToSkip(orders.filter(({ verb, refusal }) => verb === 'restore' && !refusal).length));
  await requireSameMembers(hand);
  const snapshot = chooseSnapshot(await records.list('snapshot'), run.restoresFrom);
  if (!snapshot) throw new StepFailed(`Run ${run.id} has no such snapshot.`);
  const { url, sha256 } = snapshot;
  // The snapshot has every Secret, and SSM logs parameters.
  const link = await downloadUrl(new URL(url).pathname.slice(1));
  const fromS3 = await onEach(all, async (node) => {
    const { publicKey } = await hosts.run(node, 'make-key', {});
    const { downloaded } = await hosts.run(node, 'unpack-snapshot', {
      ...membershipOf(node, all),
      SEALED_URL: seal(link, publicKey),
      SHA256: sha256,
      BUMP,
    });
    return downloaded ? [node.name] : [];
  });
  return done(fromS3.flat().length > 0 ? `from S3 on ${fromS3.flat().sort().join(', ')}` : undefined);
};
