import type { ClusterSettings } from '../core/api/cluster-settings.ts';
import { permissionsFor } from './permissions.ts';
import type { Resources } from './resources.ts';
import { permissionsOf, STAGE_NAMES } from './stages.ts';

/** Gives each stage's role what it needs. It is called once, when all clusters are known. */
export function grantStages(resources: Resources, clusters: Record<string, ClusterSettings>) {
  for (const stage of STAGE_NAMES) {
    const statements = permissionsFor(stage, resources, clusters);
    for (const statement of permissionsOf(stage).flatMap((name) => statements[name]))
      resources.functions[stage].addToRolePolicy(statement);
  }
}
