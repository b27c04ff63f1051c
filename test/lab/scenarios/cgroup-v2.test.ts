/** One node under qemu, with cgroup v2, the systemd driver and containerd 2, as most users' nodes have them. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { down } from '../down.ts';
import { clearFaults, collectImage, serveBroken } from '../faults.ts';
import { FROM, REGISTRY, TO } from '../layout.ts';
import { allAt, manifestDigests, nodeStates, runningVersions, shell } from '../probes/cluster.ts';
import { apply, untilPlannable } from '../probes/replank.ts';
import { BROKEN_IMAGE_SAYS } from '../supplies/images.ts';
import { up } from '../up.ts';

let etcd: Awaited<ReturnType<typeof up>>;
beforeAll(async () => {
  etcd = await up({ shape: 'guest' });
});
afterAll(down);

test("the node has cgroup v2, with its pods in systemd's slices", async () => {
  expect(await shell('cp1', 'cat /proc/$(pgrep -x etcd)/cgroup')).toMatch(
    /^0::\/kubepods\.slice\/\S+-pod[0-9a-f]{32}\.slice\/\S+\.scope$/,
  );
});

test('an API server that exits at start is rolled back', async () => {
  const manifests = await manifestDigests();
  serveBroken('cp1', `kube-apiserver:${TO}`);

  expect(await apply()).toMatchObject({ state: 'rolled-back', message: expect.stringContaining(BROKEN_IMAGE_SAYS) });

  expect(await manifestDigests()).toEqual(manifests);
  expect(await runningVersions('cp1')).toEqual(allAt(FROM, etcd.olderEtcd));
});

test('the node is upgraded', async () => {
  clearFaults();
  await collectImage('cp1', `${REGISTRY}/kube-apiserver:${TO}`);
  await untilPlannable();

  expect(await apply()).toMatchObject({ state: 'succeeded' });

  expect(await runningVersions('cp1')).toEqual(allAt(TO, etcd.newerEtcd));
  expect(await nodeStates()).toEqual({ cp1: TO });
});
