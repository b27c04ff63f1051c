import type { StepKind } from '../../lambdas/model/steps.ts';
import { CONTROL_PLANE_START, controlPlane } from './control-plane.ts';
import { merge } from './edges.ts';

const AFTER_NODE: StepKind[] = ['set-image', 'uncordon', 'restore-scaling'];

export const BACK = merge(
  controlPlane(['wait-for-hash', 'rejoin-balancer', ...AFTER_NODE]),
  { 'suspend-scaling': [...CONTROL_PLANE_START, 'rejoin-balancer'] },
  { 'upgrade-etcd': ['recover-member'], 'recover-member': ['wait-for-hash'] },
  { 'restore-objects': ['restore-scaling'] },
  { 'upgrade-kubelet': ['rejoin-balancer', 'uncordon'], uncordon: AFTER_NODE },
  { 'remove-replacement': AFTER_NODE, 'set-image': AFTER_NODE },
  { 'restore-scaling': ['finish'] },
);
