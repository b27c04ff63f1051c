import type { ClusterSettings } from '../core/api/cluster-settings.ts';
import { permissionsFor } from './permissions.ts';
import type { Resources } from './resources.ts';
import { permissionsOf, STAGE_NAMES } from './stages.ts';

/** Adds its IAM statements to each stage's role. Call this once, when all clusters are known. */
export function grantStages(resources: Resources, clusters: Record<string, ClusterSettings>) {
  for (const stage of STAGE_NAMES) {
    const statements = permissionsFor(stage, resources, clusters);
    for (const statement of permissionsOf(stage).flatMap((name) => statements[name]))
      resources.functions[stage].addToRolePolicy(statement);
  }
}
