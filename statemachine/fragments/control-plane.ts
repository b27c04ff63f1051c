import type { StepKind } from '../../core/procedures/steps.ts';
import type { Fragment } from './edges.ts';

/** A node's turn begins at the load balancer, or at a swap if only its controllers change. */
export const CONTROL_PLANE_START: StepKind[] = ['leave-balancer', 'swap-manifest'];

/** Static pods swapped in place, a node at a time. The way back uses the same fragment. */
export const controlPlane = (afterNode: StepKind[]): Fragment => ({
  'leave-balancer': ['stop-api-server'],
  'stop-api-server': ['upgrade-etcd', 'swap-manifest'],
  'upgrade-etcd': ['wait-for-hash', 'announce-peer-url'],
  'announce-peer-url': ['wait-for-hash', 'swap-manifest'],
  'swap-manifest': ['wait-for-hash'],
  'wait-for-hash': ['refresh-kubelet', 'announce-peer-url', ...CONTROL_PLANE_START, ...afterNode],
  'refresh-kubelet': ['rejoin-balancer', ...CONTROL_PLANE_START, ...afterNode],
  'rejoin-balancer': [...CONTROL_PLANE_START, ...afterNode],
});
