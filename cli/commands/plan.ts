import { blocker, type Plan } from '../../lambdas/model/plan.ts';
import type { UpgradeRequest } from '../../lambdas/model/request.ts';
import { type Connection, withDeployment } from '../deployment.ts';
import { EXIT_CODES } from '../exit-codes.ts';
import { requestAndFollow } from '../follow.ts';
import { clusterNamed, requestFor, type UpgradeOptions } from '../invocation.ts';
import { columns, indent, print, printJson } from '../terminal.ts';

export function describePlan({ cluster, to }: UpgradeRequest, { changes, findings }: Plan) {
  const rows = changes.map(({ subject, component, from, to: next, method }) => [
    subject,
    component,
    from,
    next,
    method,
  ]);
  const sections = [
    ...(rows.length > 0 ? [columns([['WHERE', 'WHAT', 'NOW', 'AFTER', 'HOW'], ...rows])] : []),
    ...findings.map(
      ({ severity, code, subject, message, remedy }) =>
        `${severity} ${code}: ${subject}\n${indent(`${message}\n${remedy}`)}`,
    ),
  ];
  return sections.join('\n\n') || `${cluster} is at ${to} already. There is nothing to do.`;
}

export async function makePlan(connection: Connection, request: UpgradeRequest) {
  const { run, plan } = await requestAndFollow(connection, { ...request, planOnly: true });
  const failure = () =>
    blocker('cannot-plan', request.cluster, run.errors.join('\n'), "Look in the functions' log, and plan again.");
  return { run, plan: plan ?? { changes: [], findings: [failure()] } };
}

export function planCommand(name: string, options: UpgradeOptions) {
  const cluster = clusterNamed(name, options);
  const request = requestFor(name, options);
  return withDeployment(cluster, options.local ?? false, async (connection) => {
    const { run, plan } = await makePlan(connection, request);
    if (options.output === 'json') printJson({ cluster: name, to: request.to, ...plan });
    else print(describePlan(request, plan));
    return EXIT_CODES[run.state];
  });
}
