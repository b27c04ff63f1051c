import { checkAddons } from './addons.ts';
import { checkBalancer } from './balancer.ts';
import { checkControlPlane } from './control-plane.ts';
import { checkEtcdMembers } from './etcd-members.ts';
import { checkEtcdPath } from './etcd-path.ts';
import { checkGroups } from './groups.ts';
import { checkLostSettings } from './lost-settings.ts';
import { checkNodes } from './nodes.ts';
import { checkSideEffects } from './side-effects.ts';
import { checkVersions } from './versions.ts';

/** Every check, by how much must be known before it can run. */
export const CHECKS = {
  survey: [checkNodes, checkAddons, checkGroups, checkBalancer],
  inspection: [checkVersions, checkControlPlane, checkEtcdMembers],
  rendering: [checkEtcdPath, checkLostSettings, checkSideEffects],
};
