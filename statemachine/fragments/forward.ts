import type { StepKind } from '../../lambdas/model/steps.ts';
import { CONTROL_PLANE_START, controlPlane } from './control-plane.ts';
import { merge } from './edges.ts';
import { NODES_START, nodesByReplacement, nodesInPlace } from './nodes.ts';

const AFTER_COMMIT: StepKind[] = ['upgrade-addon', ...NODES_START, 'restore-scaling'];

export const FORWARD = merge(
  {
    plan: ['prepull', 'finish'],
    prepull: ['snapshot'],
    snapshot: ['suspend-scaling'],
    'suspend-scaling': [...CONTROL_PLANE_START, 'commit', 'upgrade-addon', ...NODES_START],
  },
  controlPlane(['wait-for-mirrors']),
  { 'wait-for-mirrors': ['commit'], commit: AFTER_COMMIT, 'upgrade-addon': AFTER_COMMIT },
  nodesInPlace('restore-scaling'),
  nodesByReplacement('restore-scaling'),
  { 'restore-scaling': ['verify'], verify: ['finish'] },
);
