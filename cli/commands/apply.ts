import { withDeployment } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, requireConfirmable, type UpgradeOptions } from '../invocation.ts';
import { confirm, print, printJson, say } from '../terminal.ts';
import { describePlan, makePlan } from './plan.ts';
import { describeEnd, summaryOf } from './status.ts';

export function applyCommand(name: string, options: UpgradeOptions & { yes?: boolean }) {
  const cluster = clusterNamed(name, options);
  const request = requestFor(name, options);
  requireConfirmable(options);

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
