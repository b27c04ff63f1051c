import type { StepKind } from '../../core/procedures/steps.ts';
import { CONTROL_PLANE_START, controlPlane } from './control-plane.ts';
import { merge } from './edges.ts';
import { POOLS, pools } from './nodes.ts';
import { DAEMON_SET_START, selfHosted } from './self-hosted.ts';

const AFTER_SUCCESSION: StepKind[] = ['discard-member', 'remove-member', 'restore-objects'];
const AFTER_NODE: StepKind[] = ['uncordon', ...POOLS, 'restore-scaling', ...AFTER_SUCCESSION];

export const BACK = merge(
  controlPlane(['wait-for-hash', 'rejoin-balancer', ...AFTER_NODE]),
  selfHosted([...DAEMON_SET_START, 'dismiss-stand-in']),
  {
    'revive-api-server': ['revive-api-server', ...DAEMON_SET_START],
    'rejoin-balancer': ['dismiss-stand-in', 'revive-api-server'],
  },
  { 'dismiss-stand-in': ['dismiss-stand-in', ...DAEMON_SET_START, 'restore-scaling'] },
  { 'suspend-scaling': [...CONTROL_PLANE_START, 'revive-api-server', 'dismiss-stand-in', 'rejoin-balancer'] },
  { 'upgrade-etcd': ['recover-member'], 'recover-member': ['wait-for-hash'] },
  { 'restore-objects': ['restore-scaling'] },
  { 'upgrade-kubelet': ['rejoin-balancer', 'uncordon'], uncordon: AFTER_NODE },
  pools('restore-scaling', ['uncordon', ...AFTER_SUCCESSION]),
  { 'remove-member': ['retire-member'], 'retire-member': AFTER_NODE, 'discard-member': AFTER_NODE },
  // A whole hop goes back, after an API outage or on an order.
  { 'suspend-scaling': ['restore-kubelet', 'upgrade-etcd', 'restore-objects'], 'restore-kubelet': CONTROL_PLANE_START },
  { 'upgrade-etcd': ['refresh-kubelet'], 'restore-objects': ['restore-objects', 'drain', ...POOLS] },
  { drain: ['leave-balancer'], 'leave-balancer': ['upgrade-kubelet'], uncordon: ['drain'] },
  { 'restore-scaling': ['finish'] },
);
