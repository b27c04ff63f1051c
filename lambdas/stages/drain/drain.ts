import { connect } from '../../kubernetes/api.ts';
import { drainOnce } from '../../kubernetes/drain.ts';
import { findNode, uncordon } from '../../kubernetes/nodes.ts';
import { done, nodeOf, type StepFunction } from '../../stage/stage.ts';

export const drain: StepFunction = async (context) => {
  const api = await connect(context.run);
  const node = await findNode(api, await nodeOf(context));
  if (!node) return done('the Node is gone');
  await drainOnce(api, node, context.run.id);
  return done();
};

export const returnToService: StepFunction = async (context) => {
  const api = await connect(context.run);
  const node = await findNode(api, await nodeOf(context));
  if (node) await uncordon(api, node);
  return done();
};
