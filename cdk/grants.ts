import type { ClusterSettings } from '../lambdas/model/cluster.ts';
import { permissionsFor } from './permissions.ts';
import type { Resources } from './resources.ts';
import { operationsOf, STAGE_NAMES, STAGES } from './stages.ts';

/** Gives each stage's role what it needs. It is called once, when all clusters are known. */
export function grantStages(resources: Resources, clusters: Record<string, ClusterSettings>) {
  const { named, store, runCommand } = permissionsFor(resources, clusters);
  for (const stage of STAGE_NAMES) {
    const { permissions = [], writes = ['runs'], lists = true } = STAGES[stage];
    const operations = operationsOf(stage);
    const statements = [
      ...store(writes),
      ...(lists ? named.listItems : []),
      ...permissions.flatMap((name) => named[name]),
      ...(operations.length > 0 ? runCommand(operations) : []),
    ];
    for (const statement of statements) resources.functions[stage].addToRolePolicy(statement);
  }
}
