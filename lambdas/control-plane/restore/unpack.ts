import { onEachNode } from '../../../core/await-all.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { etcdMemberOf } from '../../../core/run/records.ts';
import { chooseSnapshot } from '../../../core/run/snapshots.ts';
import { downloadUrl } from '../../clients/aws/bucket.ts';
import { seal } from '../../clients/run-command/sealing.ts';
import { done, ofAttempt } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep, loadControlPlane } from '../context.ts';
import { etcdIdentityOf, membershipOf } from '../membership.ts';

/**
 * A client must never mistake a revision after the restore for one that it has already seen. A billion is more than a
 * cluster writes in a year, and doubling exceeds all that earlier restores added, whichever snapshots they used.
 */
const revisionsToSkip = (restores: number) => 1e9 * 2 ** Math.min(restores - 1, 19);

/** A member that joined after the run would keep running with the data that the other members discard. */
async function requireSameMembers({ all, etcd }: ControlPlaneContext) {
  const newMembers = (await etcd()).members.filter(({ name }) => !all.some((node) => etcdMemberOf(node).name === name));
  if (newMembers.length === 0) return;
  const names = newMembers.map(({ name, id }) => name || id).join(', ');
  throw new StepFailed(
    `etcd has gained ${names} since the snapshot's run. Remove the new members from the control plane first.`,
  );
}

/**
 * Since the snapshot, a member may have moved to TLS or to another data folder. It starts on the manifest that is on its
 * node now, so its record is updated from that manifest, unless the run itself has taken the manifest away.
 */
async function updateMemberRecords({ run, records, hosts, all }: ControlPlaneContext) {
  const checkpoint = ofAttempt(run, 'members-read');
  if (await records.find('checkpoint', checkpoint)) return;
  await onEachNode(all, async (node) => {
    const { manifests } = await hosts.run(node, 'inspect', {});
    if (!manifests.etcd) return;
    const etcd = { ...etcdMemberOf(node), ...etcdIdentityOf(readManifest(manifests.etcd), node.name) };
    await records.put('node', node.instanceId, { ...node, controlPlane: { ...node.controlPlane, etcd } });
  });
  await records.put('checkpoint', checkpoint, {});
}

/** Each node creates a data directory from the snapshot, beside the directory in use. */
export const unpackSnapshot = controlPlaneStep(async (recorded) => {
  await updateMemberRecords(recorded);
  const context = await loadControlPlane(recorded);
  const { run, runs, records, hosts, all } = context;
  const actions = await runs.journalOf(run.request.cluster).actions();
  const BUMP = String(revisionsToSkip(actions.filter(({ verb, refusal }) => verb === 'restore' && !refusal).length));
  await requireSameMembers(context);
  const snapshot = chooseSnapshot(await records.list('snapshot'), run.restoresFrom);
  if (!snapshot) throw new StepFailed(`Run ${run.id} has no such snapshot.`);
  const { url, sha256 } = snapshot;
  // The snapshot holds every Secret and SSM logs its parameters, so the URL is encrypted for each node.
  const link = await downloadUrl(new URL(url).pathname.slice(1));
  const downloads = await onEachNode(all, async (node) => {
    const { publicKey } = await hosts.run(node, 'make-key', {});
    const { downloaded } = await hosts.run(node, 'unpack-snapshot', {
      ...membershipOf(node, all),
      SEALED_URL: seal(link, publicKey),
      SHA256: sha256,
      BUMP,
    });
    return downloaded ? [node.name] : [];
  });
  const fromS3 = downloads.flat().sort().join(', ');
  return done(fromS3 ? `from S3 on ${fromS3}` : undefined);
});
