import { HeadObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import { CLIENT, environment } from '../../aws/client.ts';
import { sendGateAhead, stepsAhead } from '../../control-plane/ahead.ts';
import { inHand } from '../../control-plane/member.ts';
import { takeSnapshot } from '../../control-plane/snapshots.ts';
import { StepFailed } from '../../model/errors.ts';
import { attemptIdOf } from '../../model/run.ts';
import { done, type StepFunction } from '../../stage/step.ts';
import { stepKey } from '../../store/records.ts';

const CHECKSUM_HEADER = new Set(['x-amz-checksum-sha256']);

/** S3 takes no more in one PUT. */
const MOST_BYTES = 5 * 2 ** 30;

const s3 = new S3Client(CLIENT);

export const snapshot: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { run, runs, records, hosts, node } = hand;
  const taken = await takeSnapshot(hand);
  if (taken.bytes > MOST_BYTES) {
    throw new StepFailed(
      `The snapshot on ${node.name} has ${(taken.bytes / 2 ** 30).toFixed(1)} GiB, and S3 takes 5 GiB in one upload. Compact and defragment etcd.`,
    );
  }

  const object = { Bucket: environment('SNAPSHOT_BUCKET'), Key: `${run.request.cluster}/${attemptIdOf(run)}/etcd.db` };
  // SSM logs the URL. With the checksum signed, all that a reader can do with it is upload this very snapshot.
  const URL = await getSignedUrl(s3, new PutObjectCommand({ ...object, ChecksumSHA256: taken.sha256 }), {
    expiresIn: 1800,
    unhoistableHeaders: CHECKSUM_HEADER,
  });
  await sendGateAhead(hand, await stepsAhead(context));
  await hosts.run(node, 'upload-snapshot', { URL, SHA256: taken.sha256 });

  const url = `s3://${object.Bucket}/${object.Key}`;
  const stored = await s3.send(new HeadObjectCommand({ ...object, ChecksumMode: 'ENABLED' }));
  if (stored.ChecksumSHA256 !== taken.sha256 || stored.ContentLength !== taken.bytes) {
    throw new StepFailed(`${url} is not the snapshot that ${node.name} took.`);
  }
  // It was begun with the prepull, and has every write from before that.
  const { leg, index, since } = run.position;
  const takenAt = (await records.find('step', stepKey(leg, index - 1)))?.startedAt ?? since;
  const isBeforeChanges = !run.noReturn.cluster && !run.reached && (await records.list('swap')).length === 0;

  await records.put('snapshot', run.attempt > 1 ? attemptIdOf(run) : '', {
    ...taken,
    takenAt,
    node: node.name,
    url,
    isBeforeChanges,
  });
  await runs.journalOf(run.request.cluster).noteSnapshot(run.id);
  return done(`${(taken.bytes / 1e6).toFixed(1)} MB, on ${node.name} and in S3`);
};
