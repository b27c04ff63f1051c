import { stage } from '../../runtime/stage.ts';
import { reconcileNodes } from './reconcile-nodes.ts';
import { restoreEtcd, startControlPlane, stopControlPlane } from './restore.ts';
import { unpackSnapshot } from './unpack.ts';

export const handler = stage<'restore'>({
  'unpack-snapshot': unpackSnapshot,
  'stop-control-plane': stopControlPlane,
  'restore-etcd': restoreEtcd,
  'start-control-plane': startControlPlane,
  'reconcile-nodes': reconcileNodes,
});
