import { Refused } from '../../lambdas/model/errors.ts';
import type { Run } from '../../lambdas/model/run.ts';
import { withDeployment } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, type UpgradeOptions } from '../invocation.ts';
import { confirm, duration, print, printJson, say, secondsBetween } from '../terminal.ts';
import { describePlan, makePlan } from './plan.ts';
import { summaryOf } from './status.ts';

export const describeEnd = ({ state, createdAt, endedAt, outcome }: Run) =>
  `${state} after ${duration(secondsBetween(createdAt, endedAt))}: ${outcome?.message}`;

export function applyCommand(name: string, options: UpgradeOptions & { yes?: boolean }) {
  const cluster = clusterNamed(name, options);
  const request = requestFor(name, options);
  if (!options.yes && !process.stdin.isTTY)
    throw new Refused('There is no terminal to ask for confirmation on. Add --yes.');

  return withDeployment(cluster, options.local ?? false, async (connection) => {
    if (!options.yes) {
      const { run, plan } = await makePlan(connection, request);
      say(`${describePlan(request, plan)}\n`);
      if (run.state !== 'planned' || plan.changes.length === 0) return EXIT_CODES[run.state];
      const where = options.local ? 'from this machine' : `in account ${cluster.account}`;
      if (!(await confirm(`Upgrade ${name} to ${request.to}, ${where}?`))) return EXIT_CODES.aborted;
    }
    const { run, plan } = await requestAndFollow(connection, request);
    const summary = await summaryOf(connection, run);
    if (options.output === 'json') printJson({ ...summary, findings: plan?.findings ?? [] });
    else print(describeEnd(run));
    return EXIT_CODES[run.state];
  });
}
