import { createHash } from 'node:crypto';
import { z } from 'zod';
import { ClusterName, FailurePolicy } from './cluster.ts';
import { EtcdImageTag, KubernetesVersion } from './version.ts';

export const RequestId = z.string().min(1).max(256);

/** The input of an execution, and the detail of an "Upgrade Requested" event. */
export const UpgradeRequest = z.strictObject({
  cluster: ClusterName,
  to: KubernetesVersion,
  /** Wins over the tag in the cluster's settings, and over kubeadm's. */
  etcdImageTag: EtcdImageTag.optional(),
  /** Wins over the cluster's setting. */
  onFailure: FailurePolicy.optional(),
  /** Plan, and change nothing. */
  planOnly: z.boolean().optional(),
  /** Requests for one cluster with the same id start one run. It defaults to the event's id. */
  id: RequestId.optional(),
});
export type UpgradeRequest = z.infer<typeof UpgradeRequest>;

export const UPGRADE_REQUESTED = 'Upgrade Requested';

export const UpgradeRequestedEvent = z.object({
  id: RequestId,
  'detail-type': z.literal(UPGRADE_REQUESTED),
  detail: UpgradeRequest,
});
export type UpgradeRequestedEvent = z.infer<typeof UpgradeRequestedEvent>;

/** The input of an execution that goes on with a run. It grants nothing: the table says whether the run needs one. */
export const Continuation = z.strictObject({ cluster: ClusterName, continueRun: z.string().min(1).max(64) });
export type Continuation = z.infer<typeof Continuation>;

/** Whoever sends a request can work out which run it starts. */
export const runIdOf = (cluster: string, requestId: string) =>
  createHash('sha256').update(`${cluster}\n${requestId}`).digest('hex').slice(0, 16);
