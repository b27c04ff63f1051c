/** The commands that change a cluster without a new version. Each is an `apply`, or with --dry-run a `plan`, of its kind. */

import { Ami } from '../../core/api/patterns.ts';
import { partForPool } from '../../core/api/scope.ts';
import { Refused } from '../../core/run/errors.ts';
import type { UpgradeOptions } from '../invocation.ts';
import { applyCommand } from './apply.ts';
import { planCommand } from './plan.ts';

type JobOptions = UpgradeOptions & { yes?: boolean; dryRun?: boolean };

const planOrApply = (name: string, options: JobOptions) => (options.dryRun ? planCommand : applyCommand)(name, options);

export function rollCommand(
  name: string,
  { pool: pools, ami, ...options }: JobOptions & { pool: string[]; ami?: string },
) {
  const [problem] = ami === undefined ? [] : (Ami.safeParse(ami).error?.issues ?? []);
  if (problem) throw new Refused(`--ami ${problem.message}.`);
  const sources = ami === undefined ? undefined : Object.fromEntries(pools.map((pool) => [pool, { ami }]));
  return planOrApply(name, { ...options, kind: 'roll', only: pools.map(partForPool), pools: sources });
}

export const renewCertificatesCommand = (name: string, options: JobOptions) =>
  planOrApply(name, { ...options, kind: 'renew-certificates' });
