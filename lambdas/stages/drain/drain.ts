import { connect } from '../../kubernetes/api.ts';
import { drainOnce } from '../../kubernetes/drain.ts';
import { findNode, uncordon } from '../../kubernetes/nodes.ts';
import { done, nodeOf, type StepFunction } from '../../stage/step.ts';

export const drain: StepFunction = async (context) => {
  const { run, records } = context;
  const [api, record] = await Promise.all([connect(run), nodeOf(context)]);
  const node = await findNode(api, record);
  if (!node) return done('the Node is gone');
  if (!record.cordoned) await records.put('node', record.instanceId, { ...record, cordoned: true });
  await drainOnce(api, node, run.id);
  return done();
};

export const returnToService: StepFunction = async (context) => {
  const [api, record] = await Promise.all([connect(context.run), nodeOf(context)]);
  const node = await findNode(api, record);
  if (node) await uncordon(api, node);
  await context.records.put('node', record.instanceId, { ...record, cordoned: false });
  return done();
};
