import { stage } from '../../runtime/stage.ts';
import { rollDaemonSet } from './daemon-set-rollout.ts';
import { reviveApiServer, startTemporaryPod, stopTemporaryPod } from './temporary-pods.ts';

export const handler = stage<'self-hosted'>({
  'raise-stand-in': startTemporaryPod,
  'revive-api-server': reviveApiServer,
  'roll-daemon-set': rollDaemonSet,
  'dismiss-stand-in': stopTemporaryPod,
});
