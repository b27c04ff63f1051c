import { once } from 'es-toolkit';
import { mapConcurrently } from '../../core/concurrency.ts';
import { NotYet } from '../../core/run/errors.ts';
import { secondsAt } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import {
  findNode,
  hasOutdatedTaint,
  isCordonedBy,
  listNodes,
  setOutdatedTaint,
  uncordon,
} from '../clients/kubernetes/nodes.ts';
import { listVolumes } from '../clients/kubernetes/volumes.ts';
import { done, nodeOf, type StepFunction } from '../runtime/step.ts';
import { drainNode, endSurges } from './draining.ts';
import { requireNoData } from './safeguards.ts';

export const drain: StepFunction = async (context) => {
  const { run, records, step } = context;
  const [api, record] = await Promise.all([connect(run), nodeOf(context)]);
  const node = await findNode(api, record);
  if (!node) return done('the Node is gone');
  const drainContext = { ...context, api, volumes: once(() => listVolumes(api)) };
  const { since } = run.position;
  const isFinal = step.phase === 'replacement';
  if (isFinal && !isCordonedBy(node, run.id))
    await requireNoData(drainContext, { ...node, instanceId: record.instanceId }, since);
  if (!record.cordoned) await records.put('node', record.instanceId, { ...record, cordoned: true });
  await drainNode(drainContext, node, since, isFinal);
  return done();
};

export const returnToService: StepFunction = async (context) => {
  const [api, record] = await Promise.all([connect(context.run), nodeOf(context)]);
  const node = await findNode(api, record);
  if (node) await uncordon(api, node);
  await context.records.put('node', record.instanceId, { ...record, cordoned: false });
  return done();
};

/** In a rollback, clean-up is abandoned after this long. What it leaves is harmless, and must not halt the run. */
const CLEAN_UP_SECONDS = 300;

/** Removes the PreferNoSchedule taints, including an earlier run's, and scales each surged Deployment back down. */
export const cleanUp: StepFunction = async (context) => {
  const { run, direction } = context;
  try {
    const api = await connect(run);
    await endSurges(context, api, () => true);
    await mapConcurrently((await listNodes(api)).filter(hasOutdatedTaint), (node) =>
      setOutdatedTaint(api, node, false),
    );
    return done();
  } catch (error) {
    if (!(error instanceof NotYet) || direction === 'forward' || secondsAt(run.position) < CLEAN_UP_SECONDS)
      throw error;
    return done(`the clean-up was skipped, because ${error.message}`);
  }
};
