/** A deployment that only plans, at work. */
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { rbacRulesFor } from '../../lambdas/clients/kubernetes/rbac.ts';
import { TO } from '../../local/simulator/shape.ts';
import { shapeOf } from '../scenarios/rig.ts';
import { startPrivateCluster } from './private-cluster.ts';

const { simulation, connection, replank, begin } = await startPrivateCluster({}, { planOnly: true });

it('plans, rehearses and passes doctor with its few rights, and refuses every change', async () => {
  await begin(shapeOf('upgrade', { settings: { planOnly: true } }));
  const plan = await replank(['plan', 'simulated', '--to', TO, '-ojson']);
  expect([plan.exitCode, JSON.parse(plan.stdout).rehearsal.ran, simulation.iam.denials()]).toEqual([0, true, []]);
  expect(await replank(['doctor', 'simulated'])).toMatchObject({ exitCode: 0 });

  for (const words of [
    ['apply', 'simulated', '--to', TO, '--yes'],
    ['backup', 'simulated'],
  ])
    expect(await replank(words)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('only plans') });
  await connection.send({ id: 'direct', 'detail-type': 'Upgrade Requested', detail: { cluster: 'simulated', to: TO } });
  await expect
    .poll(() => readFileSync(`${simulation.folder}/dead-letters.jsonl`, { encoding: 'utf8', flag: 'a+' }), {
      timeout: 60_000,
    })
    .toContain('only plans');
  expect(await connection.runs.lastOf('simulated')).toBeUndefined();
});

it('has a credential that can only read', () => {
  const verbs = Object.values(rbacRulesFor({ planOnly: true, surgeSingleReplicas: true })).flatMap((rules) =>
    rules.flatMap((rule) => rule.verbs),
  );
  expect(new Set(verbs)).toEqual(new Set(['get', 'list']));
});
