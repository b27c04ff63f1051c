import { stage } from '../../runtime/stage.ts';
import { awaitMember, joinMember, launchMember } from './add-node.ts';
import { discardMember, removeMember, retireMember } from './remove-node.ts';

export const handler = stage<'succession'>({
  'launch-member': launchMember,
  'join-member': joinMember,
  'await-member': awaitMember,
  'remove-member': removeMember,
  'retire-member': retireMember,
  'discard-member': discardMember,
});
