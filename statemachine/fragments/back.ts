import type { StepKind } from '../../lambdas/model/steps.ts';
import { CONTROL_PLANE_START, controlPlane } from './control-plane.ts';
import { merge } from './edges.ts';

const AFTER_NODE: StepKind[] = ['set-image', 'restore-scaling'];

export const BACK_START: StepKind[] = [
  ...CONTROL_PLANE_START,
  'rejoin-balancer',
  'restore-objects',
  'upgrade-kubelet',
  'uncordon',
  'remove-replacement',
  ...AFTER_NODE,
  'finish',
];

export const BACK = merge(
  controlPlane(['wait-for-hash', 'rejoin-balancer', 'restore-scaling']),
  { 'restore-objects': ['restore-scaling'] },
  { 'upgrade-kubelet': ['rejoin-balancer', 'uncordon'], 'rejoin-balancer': ['uncordon'], uncordon: AFTER_NODE },
  { 'remove-replacement': AFTER_NODE, 'set-image': AFTER_NODE },
  { 'restore-scaling': ['finish'] },
);
