/** What `replank inventory` asks of a deployment, and what it gets. */
import * as z from 'zod';
import { ClusterName } from './cluster-settings.ts';

export const INVENTORY_FUNCTION = 'replank-inventory';

export const InventoryRequest = z.object({ clusters: z.array(ClusterName).max(100) });

export const ClusterInventory = z.object({
  cluster: z.string(),
  /** The version of the oldest API server. */
  version: z.string().optional(),
  /** Every version that runs, the oldest first. */
  versions: z
    .object({ controlPlane: z.array(z.string()), etcd: z.array(z.string()), kubelets: z.array(z.string()) })
    .optional(),
  nodes: z.int().optional(),
  endOfLife: z.iso.date().optional(),
  certificatesExpireAt: z.iso.datetime().optional(),
  newestBackupAt: z.iso.datetime().optional(),
  drift: z.array(z.string()).optional(),
  /** When a plan last read the nodes' files, if no run has changed the cluster since. */
  nodesReadAt: z.iso.datetime().optional(),
  /** Why the cluster could not be read. */
  error: z.string().optional(),
});
export type ClusterInventory = z.infer<typeof ClusterInventory>;
