import { stage } from '../../runtime/stage.ts';
import { rollDaemonSet } from './daemon-set-rollout.ts';
import { dismissStandIn, raiseStandIn, reviveApiServer } from './temporary-pods.ts';

export const handler = stage<'self-hosted'>({
  'raise-stand-in': raiseStandIn,
  'revive-api-server': reviveApiServer,
  'roll-daemon-set': rollDaemonSet,
  'dismiss-stand-in': dismissStandIn,
});
