import { HeadObjectCommand } from '@aws-sdk/client-s3';
import { StepFailed } from '../../core/run/errors.ts';
import { attemptIdOf } from '../../core/run/run.ts';
import { objectAt, s3, uploadUrl } from '../clients/aws/bucket.ts';
import { stepKey } from '../clients/store/records.ts';
import { loadControlPlane } from '../control-plane/context.ts';
import { sendChecksAhead, stepsAhead } from '../control-plane/send-ahead.ts';
import { done, type StepFunction } from '../runtime/step.ts';
import { takeSnapshot } from './take-snapshot.ts';

/** S3's limit for a single PUT. */
const MAX_BYTES = 5 * 2 ** 30;

export const snapshot: StepFunction = async (stepContext) => {
  const context = await loadControlPlane(stepContext);
  const { run, runs, records, hosts, node } = context;
  const taken = await takeSnapshot(context);
  if (taken.bytes > MAX_BYTES) {
    throw new StepFailed(
      `The snapshot on ${node.name} has ${(taken.bytes / 2 ** 30).toFixed(1)} GiB, and S3 takes 5 GiB in one upload. Compact and defragment etcd.`,
    );
  }

  const object = objectAt(`${run.request.cluster}/${attemptIdOf(run)}/etcd.db`);
  const URL = await uploadUrl(object.Key, taken.sha256);
  await sendChecksAhead(context, await stepsAhead(stepContext));
  await hosts.run(node, 'upload-snapshot', { URL, SHA256: taken.sha256 });

  const url = `s3://${object.Bucket}/${object.Key}`;
  const stored = await s3.send(new HeadObjectCommand({ ...object, ChecksumMode: 'ENABLED' }));
  if (stored.ChecksumSHA256 !== taken.sha256 || stored.ContentLength !== taken.bytes) {
    throw new StepFailed(`${url} is not the snapshot that ${node.name} took.`);
  }
  // The snapshot's command was sent during the prepull step, so the snapshot has every write from before that step.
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
  await runs.journalOf(run.request.cluster).saveLatestSnapshot(run);
  return done(`${(taken.bytes / 1e6).toFixed(1)} MB, on ${node.name}, with a copy off the node`);
};
