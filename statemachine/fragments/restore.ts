import type { Fragment } from './edges.ts';

/** The whole cluster from a snapshot, on every control-plane node at once. */
export const RESTORE: Fragment = {
  'carry-backups': ['suspend-scaling'],
  'suspend-scaling': ['unpack-snapshot'],
  'unpack-snapshot': ['stop-control-plane'],
  'stop-control-plane': ['restore-etcd'],
  'restore-etcd': ['start-control-plane'],
  'start-control-plane': ['rejoin-balancer'],
  'rejoin-balancer': ['rejoin-balancer', 'restore-scaling'],
};
