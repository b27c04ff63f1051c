/** What a plan over ssh cannot see. The plan's own functions do not know how the nodes are reached. */
import { type FindingCode, finding } from '../../core/api/findings.ts';
import type { Plan } from '../../core/api/plan.ts';
import type { Options } from '../invocation.ts';

export const WITHOUT_AWS = finding(
  'no-auto-scaling-access',
  'ssh',
  'Over ssh, replank sees no Auto Scaling group and no load balancer, so either may react to an API server that restarts.',
  "Suspend a group's HealthCheck, ReplaceUnhealthy and AZRebalance for the run, and expect some API requests to fail.",
);

/** Their remedies are settings of a clusters file, and the warning above or the order of work says what they say. */
const NEED_CLUSTERS_FILE: string[] = ['no-target-groups', 'worker-in-no-pool'] satisfies FindingCode[];

export function withLimitsOf({ ssh }: Options, plan: Plan): Plan {
  if (!ssh) return plan;
  const findings = plan.findings.filter(({ code }) => !NEED_CLUSTERS_FILE.includes(code));
  return { ...plan, findings: plan.changes.length > 0 ? [...findings, WITHOUT_AWS] : findings };
}
