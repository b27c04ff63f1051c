import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { down } from '../down.ts';
import { clearFaults, serveBroken } from '../faults.ts';
import { FROM, GROUPS, STATE, TO } from '../layout.ts';
import { machine, machines } from '../node/machine.ts';
import { startWriter } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import {
  allAt,
  controlPlaneNames,
  leadFrom,
  manifestDigests,
  processIds,
  runningVersions,
  shell,
} from '../probes/cluster.ts';
import { apply, applyAsFarAs } from '../probes/replank.ts';
import { etcdOf } from '../supplies/debian.ts';
import { BROKEN_IMAGE_SAYS } from '../supplies/images.ts';
import { up } from '../up.ts';

const GROUP = GROUPS['control-plane'];
let etcd: Awaited<ReturnType<typeof up>>;
let cloud: Awaited<ReturnType<typeof connectCloud>>;

async function expectAsBefore(manifests: object) {
  expect(await manifestDigests()).toEqual(manifests);
  for (const node of controlPlaneNames()) expect(await runningVersions(node)).toEqual(allAt(FROM, etcd.olderEtcd));
  expect(await cloud.targetStates()).toEqual(['healthy', 'healthy', 'healthy']);
  expect(await cloud.group(GROUP)).toMatchObject({ suspended: ['AZRebalance'], size: [3, 3, 3] });
  expect(machines().map(({ name }) => name)).toEqual(['cp1', 'cp2', 'cp3']);
}

// The group replaces any node whose API server is out of the load balancer for a few seconds, unless it is held back.
beforeAll(async () => {
  etcd = await up({ workers: 0 });
  cloud = await connectCloud();
  await cloud.autoScaling.suspendProcesses({ AutoScalingGroupName: GROUP, ScalingProcesses: ['AZRebalance'] });
  await cloud.autoScaling.updateAutoScalingGroup({ AutoScalingGroupName: GROUP, HealthCheckType: 'ELB' });
});
afterEach(clearFaults);
afterAll(down);

describe('with three control-plane nodes', () => {
  test('an API server that exits at start on the second node rolls both nodes back', async () => {
    await leadFrom('cp3');
    const [manifests, processes] = [await manifestDigests(), await processIds()];
    serveBroken('cp2', `kube-apiserver:${TO}`);
    const stopWriter = await startWriter();

    const run = await apply();

    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain('kube-apiserver on cp2');
    expect(run.message).toContain(BROKEN_IMAGE_SAYS);
    expect(run.message).not.toContain('Timed out');
    expect(run.progress.match(/(?<=✓.*)(Roll back: )?Stop API server \(cp\d\)/g)).toEqual([
      'Stop API server (cp1)',
      'Stop API server (cp2)',
      'Roll back: Stop API server (cp2)',
      'Roll back: Stop API server (cp1)',
    ]);
    await expectAsBefore(manifests);
    expect((await processIds()).cp3).toBe(processes.cp3);
    expect(await shell('cp2', `ls /var/lib/replank/staging/${run.runId}/manifests`)).toContain('kube-apiserver.yaml');
    const writes = await stopWriter();
    expect(writes.acknowledged.length).toBeGreaterThan(50);
    expect(writes.lost).toEqual([]);
  });

  test('so does a broken etcd; meanwhile a second run is turned away, and a node that becomes leader hands over', async () => {
    await leadFrom('cp3');
    const manifests = await manifestDigests();
    serveBroken('cp2', `etcd:${etcd.newerEtcd}`);

    const { ended } = await applyAsFarAs('Plan');
    await leadFrom('cp1');
    const second = await apply();
    const run = await ended;

    expect(second).toMatchObject({ exitCode: 3, state: 'blocked', findings: [{ code: 'cluster-locked' }] });
    expect(second.message).toContain(run.runId);
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.progress).toMatch(/ {2}Change etcd \(cp1\): moved etcd's leadership to cp[23]/);
    expect(run.message).toContain('etcd on cp2');
    expect(run.message).toContain(BROKEN_IMAGE_SAYS);
    await expectAsBefore(manifests);
  });

  test('a snapshot taken under heavy writes is whole, and the same on the node and in S3', async () => {
    await leadFrom('cp3');
    serveBroken('cp1', `etcd:${etcd.newerEtcd}`);
    const early = await startWriter();
    const writers = await Promise.all([1, 2, 3].map(() => startWriter(30, 2000)));
    const { acknowledged } = await early();

    const { ended } = await applyAsFarAs('Snapshot etcd');
    const writes = await Promise.all(writers.map((stop) => stop()));
    const { runId, backups } = await ended;

    expect(writes.flatMap((each) => each.acknowledged).length).toBeGreaterThan(200);
    const stored = `${STATE}/.replank/lab/snapshots/lab/${runId}/etcd.db`;
    const onNodes = await Promise.all(
      controlPlaneNames().map((name) => shell(name, `sha256sum 2>/dev/null < ${backups}/etcd.db || true`)),
    );
    expect(onNodes).toContain((await execa('sha256sum', { inputFile: stored })).stdout);
    // A restore checks the checksum that etcd itself put in the snapshot, which a copy of its files would not have.
    await execa(`${(await etcdOf('trixie')).bin}/etcdutl`, [
      'snapshot',
      'restore',
      stored,
      `--data-dir=${STATE}/restored`,
    ]);
    expect(
      readFileSync(`${STATE}/restored/member/snap/db`).includes(`/registry/configmaps/default/${acknowledged[0]}`),
    ).toBe(true);
  });

  test('left to itself, the group does replace a node whose API server is stopped', async () => {
    const { instanceId } = machine('cp3');
    await shell('cp3', 'rm /etc/kubernetes/manifests/kube-apiserver.yaml');
    await expect.poll(() => machines().map(({ name }) => name), { timeout: 90_000 }).toEqual(['cp1', 'cp2', 'cp4']);
    // A group goes on listing an instance while that terminates.
    await expect.poll(async () => (await cloud.group(GROUP)).instances, { timeout: 60_000 }).not.toContain(instanceId);
  });
});
