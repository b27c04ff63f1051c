import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { kubectl, replank } from '../commands.ts';
import { down } from '../down.ts';
import { GROUPS } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import { controlPlaneNames, etcdctl, runningVersions, shell } from '../probes/cluster.ts';
import { applyAsFarAs, order, untilPlannable } from '../probes/replank.ts';
import { up } from '../up.ts';

afterAll(down);

const revisionOfNew = async (name: string) =>
  Number(JSON.parse(await kubectl(['create', 'configmap', name, '--output=json'])).metadata.resourceVersion);

test("a restore brings back a half-upgraded cluster whose etcd data, and each node's backups, were destroyed", async () => {
  await up({ workers: 0 });
  const stopWriter = await startWriter(100);
  await sleep(5000);
  const { acknowledged } = await stopWriter();
  const { ended } = await applyAsFarAs('Redirect API traffic');
  await Promise.all([order('pause'), ended]);
  const versions = await Promise.all(controlPlaneNames().map(runningVersions));
  const revision = await revisionOfNew('after-the-snapshot');
  const destroy = 'rm -rf /var/lib/etcd/member /var/lib/replank/backups; pkill -KILL -x etcd';
  await Promise.all(controlPlaneNames().map((node) => shell(node, destroy)));

  expect(await replank(['restore', 'lab'], { reject: false })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/is \w+ old.*loses every write since.*Add --yes/s),
  });
  const run = await order('restore', '--yes');

  expect(run).toMatchObject({ exitCode: 0, state: 'restored' });
  expect(run.progress).toContain('from S3 on cp1, cp2, cp3');
  expect(await Promise.all(controlPlaneNames().map(runningVersions))).toEqual(versions);
  expect((await etcdctl('cp1', 'member list')).match(/started, cp\d/g)).toHaveLength(3);
  const cloud = await connectCloud();
  expect(await cloud.targetStates()).toEqual(['healthy', 'healthy', 'healthy']);
  expect(await cloud.group(GROUPS['control-plane'])).toMatchObject({ suspended: [] });

  const restored = await kubectl(['get', 'configmaps', '--output=name']).then((text) => text.split('\n'));
  expect(acknowledged.length).toBeGreaterThan(10);
  expect(acknowledged.filter((name) => !restored.includes(`configmap/${name}`))).toEqual([]);
  expect(restored).not.toContain('configmap/after-the-snapshot');
  expect(await revisionOfNew('after-the-restore')).toBeGreaterThan(revision);
  await untilPlannable();
});

test('a backup leaves nothing on the nodes, and a restore from it brings back a deleted namespace', async () => {
  await kubectl(['create', 'namespace', 'shop']);
  const { stdout: id } = await replank(['backup', 'lab']);
  const leftovers = await Promise.all(
    controlPlaneNames().map((node) => shell(node, `find /var/lib/replank -name '*${id}*'`)),
  );
  expect({ id, leftovers }).toEqual({ id: expect.stringMatching(/^[0-9a-f]{16}$/), leftovers: ['', '', ''] });
  await kubectl(['delete', 'namespace', 'shop']);

  expect(await order('restore', '--yes')).toMatchObject({ exitCode: 0, state: 'restored', runId: id });

  expect(await kubectl(['get', 'namespace', 'shop', '--output=jsonpath={.status.phase}'])).toBe('Active');
  await untilPlannable();
});
