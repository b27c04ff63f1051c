/**
 * IAM cannot look into a queue's message, but it can require an event's source. So whoever may only plan, or may operate only
 * some clusters, sends each message as an event whose source names the grant, the cluster and the sender.
 */
import { Refused } from '../run/errors.ts';
import { UPGRADE_REQUESTED, type UpgradeRequest } from './request.ts';

export const GRANTS_BUS = 'replank-grants';
export const GRANTED_MESSAGE = 'Granted Message';

export type GrantName = 'plan' | 'operate';

type AboutCluster = { 'detail-type': string; detail: Pick<UpgradeRequest, 'cluster' | 'planOnly' | 'diagnoseOnly'> };

export const grantNeededFor = ({ 'detail-type': type, detail }: AboutCluster): GrantName =>
  type === UPGRADE_REQUESTED && (detail.planOnly || detail.diagnoseOnly) ? 'plan' : 'operate';

/** `sender` is the caller's `aws:userid`, which is also how SQS names a sender. */
export const sourceFor = (grant: GrantName, cluster: string, sender: string) => `replank.${grant}/${cluster}/${sender}`;

/** Returns who sent the message, provided that the source which IAM has checked is the one that the message needs. */
export function senderOf(source: string, message: AboutCluster) {
  const needed = sourceFor(grantNeededFor(message), message.detail.cluster, '');
  if (!source.startsWith(needed))
    throw new Refused(`The source ${source} does not allow this message, which needs ${needed}.`);
  return source.slice(needed.length);
}

/** A cluster's approvers have a URL of their own, which leads to this alias of the approval function. */
export const approvalAliasOf = (cluster: string) => `only-${cluster}`;
export const APPROVAL_URL_PARAMETERS = '/replank/approval-urls/';
