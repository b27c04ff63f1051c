import { stage } from '../../runtime/stage.ts';
import { joinNewNode, launchNewNode, verifyNewNode } from './add-node.ts';
import { discardNewNode, removeOldNode, terminateOldNode } from './remove-node.ts';

export const handler = stage<'succession'>({
  'launch-member': launchNewNode,
  'join-member': joinNewNode,
  'await-member': verifyNewNode,
  'remove-member': removeOldNode,
  'retire-member': terminateOldNode,
  'discard-member': discardNewNode,
});
