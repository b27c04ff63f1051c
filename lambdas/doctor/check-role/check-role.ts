import type { Permission } from '../../../core/api/permissions.ts';
import { type ClusterResources, Grants, type RoleCheckRequest } from '../../../core/api/role-check.ts';
import { environment } from '../../clients/aws/client.ts';
import { attemptEach, type PermissionCheck } from './attempt.ts';
import { AUTO_SCALING_CHECKS } from './auto-scaling.ts';
import { EC2_CHECKS, tryLaunch } from './ec2.ts';
import { tryHooks } from './hooks.ts';
import { LOAD_BALANCING_CHECKS } from './load-balancing.ts';
import { findResources } from './resources.ts';
import { RUN_COMMAND_CHECKS, timeRunCommand } from './run-command.ts';
import { STORAGE_CHECKS } from './storage.ts';
import { WORKFLOW_CHECKS } from './workflow.ts';

/** AWS offers no harmless way to try these permissions. docs/deploying.md says why. */
type Untried = 'deadLetter' | 'encryptVolumes' | 'terminate';

const CHECKS = {
  ...STORAGE_CHECKS,
  ...WORKFLOW_CHECKS,
  ...RUN_COMMAND_CHECKS,
  callHooks: tryHooks,
  ...EC2_CHECKS,
  ...AUTO_SCALING_CHECKS,
  ...LOAD_BALANCING_CHECKS,
} satisfies Record<Exclude<Permission, Untried>, PermissionCheck>;

function tryPermissions(resources: ClusterResources) {
  const grants = Grants.parse(JSON.parse(environment('GRANTS')));
  const granted = Object.entries<PermissionCheck>(CHECKS).filter(([name]) => grants.permissions.includes(name));
  return attemptEach(granted, ([, check]) => check(resources, grants));
}

/** Whatever the request names, no call made here changes a cluster, an Auto Scaling group or a run. */
export function checkRole(request: RoleCheckRequest): Promise<object> {
  switch (request.kind) {
    case 'find-resources':
      return findResources(request.cluster);
    case 'try-permissions':
      return tryPermissions(request.resources);
    case 'try-launch':
      return tryLaunch(request.launch);
    case 'try-hooks':
      return tryHooks(request);
    case 'time-run-command':
      return timeRunCommand(request.resources);
  }
}
