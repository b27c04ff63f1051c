/** Grants for named clusters, and a deployment that only plans, as the synthesized policies and the dispatcher hold them. */
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { describe, expect, it } from 'vitest';
import { Replank } from '../../cdk/index.ts';
import { grantNeededFor, senderOf, sourceFor } from '../../core/api/grants.ts';
import { respond } from '../../lambdas/intake/approve.ts';
import { rolesIn } from '../../local/iam/roles.ts';
import { Template } from '../../local/template.ts';
import { OPERATIONS } from '../../ssm/operations.ts';
import { verdictOn } from '../scenarios/second-judge.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';
import { rightsIn, shortName } from './rights.ts';

const folder = scratchFolder();
const env = { account: '123456789012', region: 'eu-west-1' };
const cluster = {
  kubeconfigSecret: 'a',
  approval: { required: true },
  hooks: [{ name: 'h', at: 'after-run', lambda: 'h' }],
};

function synthesize(name: string, props: object, grant = (_replank: Replank, _role: (id: string) => Role) => {}) {
  const context = { '@aws-cdk/core:validateAgainstDefaultRules': true };
  const app = new App({ outdir: join(folder.path, name), context });
  const stack = new Stack(app, 'Stack', { env });
  const replank = new Replank(stack, 'Replank', { clusters: { shop: cluster, 'shop-2': cluster }, ...props });
  grant(replank, (id) => new Role(stack, id, { assumedBy: new AccountRootPrincipal() }));
  app.synth();
  return new Template(app.outdir, env);
}

describe('a grant for a named cluster', () => {
  const named = { clusters: ['shop'] };
  const template = synthesize('named', {}, (replank, role) => {
    replank.grantPlan(role('Planner'), named);
    replank.grantOperate(role('Operator'), named);
    replank.grantApprove(role('Approver'), named);
  });
  const people = rolesIn(template).filter(({ id }) => !id.startsWith('Replank'));
  async function whoMay(need) {
    const verdicts = await Promise.all(people.map((role) => verdictOn(role, need)));
    return people.flatMap(({ id }, index) => (verdicts[index] === 'Allowed' ? shortName(id) : []));
  }
  const put = (source: string, bus = 'replank-grants') => ({
    action: 'events:PutEvents',
    resource: `arn:aws:events:${env.region}:${env.account}:event-bus/${bus}`,
    context: { 'events:source': source, 'aws:userid': 'AROA1:ana' },
  });

  it.each([
    [put(sourceFor('plan', 'shop', 'AROA1:ana')), ['Planner', 'Operator']],
    [put(sourceFor('operate', 'shop', 'AROA1:ana')), ['Operator']],
    [put(sourceFor('operate', 'shop-2', 'AROA1:ana')), []],
    [put(sourceFor('operate', 'shop', 'AROA1:ben')), []],
    [put(sourceFor('operate', 'shop', 'AROA1:ana'), 'replank'), []],
  ])('allows %j to %j', async (need, who) => expect(await whoMay(need)).toEqual(who));

  it('gives nobody the queue, and the approver only the alias of that cluster', () => {
    const statements = people.flatMap((role) => role.statements);
    expect(statements.flatMap(({ Action }) => Action)).not.toContain('sqs:SendMessage');
    const urls = statements
      .filter(({ Action }) => Action.includes('lambda:InvokeFunctionUrl'))
      .flatMap(({ Resource }) => Resource);
    expect(urls).toEqual([expect.stringMatching(/Approvalsshop[0-9A-F]{8}$/)]);
  });

  it("is not stretched by a message's content", async () => {
    const plan = {
      id: crypto.randomUUID(),
      'detail-type': 'Upgrade Requested',
      detail: { cluster: 'shop', planOnly: true },
    };
    const source = sourceFor(grantNeededFor(plan), 'shop', 'AROA1:ana');
    expect(senderOf(source, plan)).toBe('AROA1:ana');
    for (const other of [
      { ...plan, detail: { cluster: 'shop' } },
      { ...plan, detail: { cluster: 'shop-2', planOnly: true } },
      { ...plan, 'detail-type': 'Abort Requested' },
      { ...plan, id: 'backup 2027-01-02T03:00:00.000Z' },
      { ...plan, detail: { ...plan.detail, id: 'fleet-0123456789abcdef-1' } },
    ])
      expect(() => senderOf(source, other)).toThrow('does not allow this message');

    const body = JSON.stringify({ cluster: 'shop-2', runId: '0'.repeat(16), digest: `sha256:${'0'.repeat(64)}` });
    const call = { body, requestContext: { requestId: '1', authorizer: { iam: { userArn: 'ana' } } } };
    expect(
      await respond(undefined, call, 'arn:aws:lambda:eu-west-1:123456789012:function:approve:only-shop'),
    ).toMatchObject({
      statusCode: 400,
      body: expect.stringContaining('takes no approval for'),
    });
  });

  it('is refused for a cluster that the deployment lacks', () => {
    expect(() =>
      synthesize('unknown', {}, (replank, role) => replank.grantPlan(role('A'), { clusters: ['*'] })),
    ).toThrow('has no cluster "*"');
  });
});

it('a plan-only deployment has no role that can change a node, a group, an instance or a target group', () => {
  const template = synthesize('plan-only', { planOnly: true });
  const statements = rolesIn(template).flatMap((role) => role.statements);
  const writes = rightsIn(statements).filter(({ action }) =>
    /^(ec2|autoscaling|elasticloadbalancing|iam|s3):(?!Describe)/.test(action),
  );
  expect(writes).toEqual([]);
  const documents = statements
    .flatMap(({ Resource = [] }) => Resource)
    .flatMap((arn) => arn.split(':document/')[1] ?? []);
  const modes = documents.map(
    (id) => Object.entries(OPERATIONS).find(([name]) => name.replaceAll('-', '') === shortName(id))[1].mode,
  );
  expect(new Set(modes)).toEqual(new Set(['observation', 'preparation', 'rehearsal']));
  expect(JSON.stringify(statements)).not.toContain('function:h"');
});
