import { stage } from '../../runtime/stage.ts';
import { changeEtcd } from './etcd-upgrade.ts';
import { recoverMember, snapshotMember } from './single-member.ts';
import { announcePeerUrl, issueCertificates } from './tls-migration.ts';

export const handler = stage<'etcd-upgrade'>({
  'snapshot-member': snapshotMember,
  'issue-certificates': issueCertificates,
  'upgrade-etcd': changeEtcd,
  'announce-peer-url': announcePeerUrl,
  'recover-member': recoverMember,
});
