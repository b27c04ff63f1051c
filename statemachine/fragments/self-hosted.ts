import type { StepKind } from '../../core/procedures/steps.ts';
import type { Fragment } from './edges.ts';

export const DAEMON_SET_START: StepKind[] = ['leave-balancer', 'raise-stand-in', 'roll-daemon-set'];

/** Self-hosted components, a DaemonSet at a time, after the static etcd under them. The way back uses the same fragment. */
export const selfHosted = (afterEach: StepKind[]): Fragment => ({
  'leave-balancer': ['upgrade-etcd', 'raise-stand-in', 'dismiss-stand-in'],
  'revive-api-server': ['dismiss-stand-in'],
  'raise-stand-in': ['rejoin-balancer', 'roll-daemon-set'],
  'rejoin-balancer': ['roll-daemon-set'],
  'roll-daemon-set': ['leave-balancer', 'dismiss-stand-in', 'wait-for-hash'],
  'dismiss-stand-in': ['wait-for-hash', 'rejoin-balancer'],
  'wait-for-hash': ['revive-api-server', 'rejoin-balancer', ...afterEach],
});
