import { stage } from '../../stage/stage.ts';
import { changeEtcd } from './etcd-upgrade.ts';
import { recoverMember, snapshotMember } from './lone-member.ts';

export const handler = stage<'etcd-upgrade'>({
  'snapshot-member': snapshotMember,
  'upgrade-etcd': changeEtcd,
  'recover-member': recoverMember,
});
