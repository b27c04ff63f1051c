/**
 * IAM cannot look into a queue's message, but it can require an event's source. So whoever may only plan, or may operate only
 * some clusters, sends each message as an event whose source names the grant, the cluster and the sender.
 */
import * as z from 'zod';
import { Refused } from '../run/errors.ts';
import { UPGRADE_REQUESTED, type UpgradeRequest } from './request.ts';

export const GRANTS_BUS = 'replank-grants';
export const GRANTED_MESSAGE = 'Granted Message';

export type GrantName = 'plan' | 'operate';

type AboutCluster = {
  id: string;
  'detail-type': string;
  detail: Pick<UpgradeRequest, 'id' | 'cluster' | 'planOnly' | 'diagnoseOnly'>;
};

/** A plan with the id that a schedule or a fleet is going to use would pass for that run, so a planner's ids are UUIDs. */
export function grantNeededFor({ id, 'detail-type': type, detail }: AboutCluster): GrantName {
  const isPlan = type === UPGRADE_REQUESTED && (detail.planOnly || detail.diagnoseOnly);
  return isPlan && z.uuid().safeParse(detail.id ?? id).success ? 'plan' : 'operate';
}

/** `sender` is the caller's `aws:userid`, which is also how SQS names a sender. */
export const sourceFor = (grant: GrantName, cluster: string, sender: string) => `replank.${grant}/${cluster}/${sender}`;

/** Returns who sent the message, provided that the source which IAM has checked is the one that the message needs. */
export function senderOf(source: string, message: AboutCluster) {
  const needed = sourceFor(grantNeededFor(message), message.detail.cluster, '');
  if (!source.startsWith(needed) || source.includes('/', needed.length))
    throw new Refused(`The source ${source} does not allow this message, which needs ${needed}.`);
  return source.slice(needed.length);
}

/** A cluster's approvers have a URL of their own, which leads to this alias of the approval function. */
export const approvalAliasOf = (cluster: string) => `only-${cluster}`;
export const APPROVAL_URL_PARAMETERS = '/replank/approval-urls/';
