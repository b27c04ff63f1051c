import { stage } from '../../runtime/stage.ts';
import { changeEtcd } from './etcd-upgrade.ts';
import { recoverMember, snapshotMember } from './single-member.ts';
import { issueCertificates, updatePeerUrl } from './tls-migration.ts';

export const handler = stage<'etcd-upgrade'>({
  'snapshot-member': snapshotMember,
  'issue-certificates': issueCertificates,
  'upgrade-etcd': changeEtcd,
  'announce-peer-url': updatePeerUrl,
  'recover-member': recoverMember,
});
