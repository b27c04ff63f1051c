/** @cloud-copilot/iam-simulate knows AWS's actions, resource types and condition keys, and was written by somebody else. */
import { runSimulation } from '@cloud-copilot/iam-simulate';
import type { Iam } from '../../local/iam/iam.ts';
import type { Need } from '../../local/iam/policy.ts';
import type { Role } from '../../local/iam/roles.ts';

const policyOf = ({ statements }: Role) => ({
  Version: '2012-10-17',
  Statement: statements.map(({ Condition, ...rest }) =>
    Object.keys(Condition).length > 0 ? { ...rest, Condition } : rest,
  ),
});

/** `Allowed`, a kind of denial, or what is wrong with the question. */
export async function verdictOn(role: Role, { action, resource, context = {} }: Need) {
  const accountId = role.arn.split(':')[4] ?? '';
  const given = Object.entries(context).filter(([, value]) => value !== undefined);
  const result = await runSimulation(
    {
      request: {
        principal: role.arn,
        action,
        // The library would read the star of something that a launch has yet to create as a question about any such
        // thing, and it takes no document without an owner.
        resource: { resource: resource.replace(/\/\*$/, '/new').replace('::document/', ':aws:document/'), accountId },
        contextVariables: Object.fromEntries(given) as Record<string, string | string[]>,
      },
      identityPolicies: [{ name: role.id, policy: policyOf(role) }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    { simulationMode: 'Strict' },
  );
  return result.resultType === 'error' ? JSON.stringify(result.errors) : result.overallResult;
}

/** Calls that differ only in the id of a run, an instance, a template or an execution are one question. */
const withoutIds = (need: Need) => JSON.stringify(need).replace(/\b[0-9a-f]{16,17}\b[\w-]*/g, 'ID');

/** Of the calls that the local IAM has allowed so far: how many kinds there were, and those that the library would not allow. */
export async function secondOpinionOn(iam: Iam) {
  const questions = new Map(
    iam
      .usage()
      .flatMap(({ role, needs }) => needs.map((need) => [role.id + withoutIds(need), { role, need }] as const)),
  );
  const disputed: string[] = [];
  for (const { role, need } of questions.values()) {
    const verdict = await verdictOn(role, need);
    if (verdict !== 'Allowed') disputed.push(`${role.id} ${JSON.stringify(need)}: ${verdict}`);
  }
  return { judged: questions.size, disputed };
}
