/** One cluster through its life, with a client that writes during every change. The upgrades go on from each other. */

import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubectl, replank } from '../commands.ts';
import { down } from '../down.ts';
import { amiOf, FROM, GROUPS, STATE, TO } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import {
  controlPlaneNames,
  get,
  kubeadmConfig,
  manifestDigests,
  nodeStates,
  runningVersions,
  shell,
} from '../probes/cluster.ts';
import { apply, blockersOf, order, plan, requested, withSetting } from '../probes/replank.ts';
import { up } from '../up.ts';

const FIRST_PATCH = 'v1.34.0';
const IN_PLACE = { workers: { strategy: 'in-place', autoScalingGroup: GROUPS.worker } };
const [CALLS, BROKEN] = [`${STATE}/hook-calls`, `${STATE}/hook-is-broken`];

const hook = (name: string, at: string, script = '') => ({
  name,
  at,
  command: ['sh', '-c', `cat >>${CALLS}; echo >>${CALLS}; ${script}`],
});
const HOOKS = [
  hook('begin', 'before-run'),
  hook('smoke-test', 'after-control-plane', `[ $(grep -c smoke-test ${CALLS}) -gt 2 ] || { echo not yet; exit 75; }`),
  hook('move-partitions', 'before-drain', `[ ! -e ${BROKEN} ] || { echo a partition has no other replica; exit 1; }`),
  hook('rebalance', 'after-node-ready'),
  hook('canary', 'after-canary'),
  hook('end', 'after-run'),
];

/** The calls since this was last asked. */
function takeCalls() {
  const events = readFileSync(CALLS, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  rmSync(CALLS);
  return events;
}
const outline = (calls: { hook: string; node?: { name: string }; state?: string }[]) =>
  calls.map(({ hook: name, node, state }) => [name, node?.name, state].filter(Boolean).join(' '));

/** Does some work while a client writes, and checks that no acknowledged write is lost. Returns the count of failed writes. */
async function whileWriting(work: () => Promise<unknown>) {
  const stop = await startWriter();
  await work().catch((error) => stop().then(() => Promise.reject(error)));
  const { acknowledged, lost, failed } = await stop();
  console.log(`${acknowledged.length} writes were acknowledged, and ${failed} failed`);
  expect({ lost, wrote: acknowledged.length > 10 }).toEqual({ lost: [], wrote: true });
  return failed;
}

const apiServerVersions = async () =>
  (await Promise.all(controlPlaneNames().map(runningVersions))).map((each) => each['kube-apiserver']);
const kubeletVersions = async () => Object.values(await nodeStates());
const maxPods = async () => (await get('nodes')).items.map(({ status }) => status.capacity.pods);
const kubeletConfig = async () => (await get('--namespace=kube-system', 'configmap/kubelet-config')).data.kubelet;
const proxyImage = async () =>
  (await get('--namespace=kube-system', 'daemonset/kube-proxy')).spec.template.spec.containers[0].image;

beforeAll(() => up({ workers: 1 }));
afterAll(down);

test('the control plane is upgraded alone, past a hook that waits', async () => {
  await withSetting(['hooks'], HOOKS);
  expect(blockersOf(await plan(FIRST_PATCH, '--only', 'pool=workers'))).toMatchObject([{ id: 'version-skew:lab' }]);
  await whileWriting(async () =>
    expect(await apply(FIRST_PATCH, '--only', 'control-plane')).toMatchObject({
      exitCode: 0,
      message: expect.stringContaining(`replank apply lab --to ${FIRST_PATCH} --only pool=workers`),
    }),
  );
  expect(await nodeStates()).toEqual({ cp1: FIRST_PATCH, cp2: FIRST_PATCH, cp3: FIRST_PATCH, w1: FROM });
  expect(await proxyImage()).toContain(FIRST_PATCH);
  const calls = takeCalls();
  expect(outline(calls)).toEqual([
    'begin',
    expect.stringMatching(/^canary cp/),
    ...['cp1', 'cp2', 'cp3'].flatMap(() => [
      expect.stringMatching(/^move-partitions cp/),
      expect.stringMatching(/^rebalance cp/),
    ]),
    ...Array(3).fill('smoke-test'),
    'end succeeded',
  ]);
  expect(new Set(calls.filter((each) => each.hook === 'smoke-test').map((each) => each.idempotencyKey)).size).toBe(1);
});

test('the pool follows later, is stopped by a hook that fails, and then after its canary', async () => {
  await withSetting(['hooks'], HOOKS);
  const manifests = await manifestDigests();
  await whileWriting(async () => {
    writeFileSync(BROKEN, '');
    expect(await apply(FIRST_PATCH, '--only', 'pool=workers')).toMatchObject({
      exitCode: 3,
      message: expect.stringContaining('The hook move-partitions for w1 failed: a partition has no other replica'),
    });
    expect(await nodeStates()).toMatchObject({ w1: FROM });
    expect(await order('resume', '--dry-run')).toMatchObject({
      exitCode: 0,
      changes: expect.arrayContaining([expect.objectContaining({ subject: 'w1' })]),
    });
    rmSync(BROKEN);
    expect(await order('resume', '--stop-after', 'canary')).toMatchObject({
      exitCode: 3,
      reason: 'stopped-after-canary',
    });
    expect(await order('resume')).toMatchObject({ exitCode: 0, state: 'succeeded' });
  });
  expect(await nodeStates()).toEqual({ cp1: FIRST_PATCH, cp2: FIRST_PATCH, cp3: FIRST_PATCH, w2: FIRST_PATCH });
  expect(await manifestDigests()).toEqual(manifests);
  expect(outline(takeCalls())).toEqual([
    ...['begin', 'rebalance w2', 'move-partitions w1', 'end parked'],
    ...['begin', 'rebalance w2', 'move-partitions w1', 'canary w2', 'end parked'],
    'end succeeded',
  ]);
});

test('a kubelet setting that fails goes back, and one that works is rolled out', async () => {
  await withSetting(['pools'], IN_PLACE);
  const [before, versions] = [await kubeletConfig(), await kubeletVersions()];
  const setting = (kubelet: object) => ({ configuration: { kubelet } });
  expect(blockersOf(await requested('plan', setting({ maxPod: 150 })))).toMatchObject([
    { code: 'kubelet-setting-unknown' },
  ]);
  await whileWriting(async () => {
    expect(await requested('apply', setting({ maxPods: -1 }))).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(await kubeletConfig()).toBe(before);
    expect(await requested('apply', setting({ maxPods: 150 }))).toMatchObject({ exitCode: 0 });
  });
  expect(await maxPods()).toEqual(Array(4).fill('150'));
  expect(await kubeletVersions()).toEqual(versions);
  expect(await requested('plan', setting({ maxPods: 150 }))).toMatchObject({ exitCode: 0, changes: [] });
});

test('certificates are renewed with no failed request, and a hand edit stays', async () => {
  await shell('cp2', "echo '# edited by hand' >>/etc/kubernetes/manifests/kube-scheduler.yaml");
  const served = (node: string) =>
    Promise.all(
      [6443, 2379].map(async (port) => {
        const text = await shell(
          node,
          `openssl s_client -connect 127.0.0.1:${port} </dev/null 2>/dev/null | openssl x509 -noout -enddate`,
        );
        return Date.parse(text.replace('notAfter=', ''));
      }),
    );
  const [manifests, before, servedBefore] = [
    await manifestDigests(),
    await order('plan'),
    await Promise.all(controlPlaneNames().map(served)),
  ];
  expect(before).toMatchObject({ exitCode: 0, changes: [] });

  expect(
    await whileWriting(async () =>
      expect(await order('renew-certificates', '--yes')).toMatchObject({ exitCode: 0, reason: 'renewed' }),
    ),
  ).toBe(0);

  const { certificates } = await order('plan');
  const isRenewed = ({ node, file, expiresAt }) =>
    expiresAt > before.certificates.find((each) => each.node === node && each.file === file).expiresAt;
  const kept = certificates.filter((each) => !isRenewed(each)).map(({ file }) => file.split('/').at(-1));
  expect(new Set(kept)).toEqual(new Set(['ca.crt', 'front-proxy-ca.crt', 'kubelet.crt', 'kubelet-client-current.pem']));
  const servedAfter = await Promise.all(controlPlaneNames().map(served));
  expect(servedAfter.flat().map((expiry, index) => expiry > servedBefore.flat()[index])).toEqual(Array(6).fill(true));
  expect(await manifestDigests()).toEqual(manifests);
});

test('a patch upgrade succeeds, and is rolled back afterwards', async () => {
  await withSetting(['pools'], IN_PLACE);
  const manifests = await manifestDigests();
  await whileWriting(async () => {
    expect(await apply(TO)).toMatchObject({ exitCode: 0 });
    expect([await apiServerVersions(), await kubeletVersions()]).toEqual([Array(3).fill(TO), Array(4).fill(TO)]);
    await kubectl(['create', 'configmap', 'written-at-the-new-version']);
    // A run that finds nothing to do, as a channel's would, does not hide the upgrade.
    expect(await apply(TO)).toMatchObject({ reason: 'up-to-date' });
    expect(await order('rollback', '--yes')).toMatchObject({ exitCode: 4, state: 'rolled-back' });
  });
  expect([await apiServerVersions(), await kubeletVersions()]).toEqual([
    Array(3).fill(FIRST_PATCH),
    Array(4).fill(FIRST_PATCH),
  ]);
  expect(await manifestDigests()).toEqual(manifests);
  expect([(await kubeadmConfig()).kubernetesVersion, await proxyImage()]).toEqual([
    FIRST_PATCH,
    expect.stringContaining(FIRST_PATCH),
  ]);
  expect(await get('configmap/written-at-the-new-version')).toMatchObject({ kind: 'ConfigMap' });
});

test('a pool is rolled at its version, and a restore from before that leaves nothing to do by hand', async () => {
  await withSetting(['pools', 'workers', 'amis'], 'launch-template');
  const { group } = await connectCloud();
  await kubectl(['create', 'namespace', 'shop']);
  const [before, settings] = [await nodeStates(), await maxPods()];
  const { stdout: snapshotId } = await replank(['backup', 'lab']);
  await whileWriting(async () =>
    expect(await order('roll', '--pool', 'workers', '--yes')).toMatchObject({ exitCode: 0, reason: 'rolled' }),
  );
  const rolled = await nodeStates();
  expect(Object.values(rolled)).toEqual(Object.values(before));
  expect(Object.keys(rolled).filter((name) => name in before)).toEqual(controlPlaneNames());
  expect(await group(GROUPS.worker)).toMatchObject({ size: [1, 1, 1], ami: amiOf(before.cp1), suspended: [] });
  expect(await maxPods()).toEqual(settings);

  await kubectl(['delete', 'namespace', 'shop']);
  expect((await order('backups')).snapshots.at(-1)).toMatchObject({ snapshotId, takenBy: 'backup' });
  expect(await order('restore', '--snapshot', snapshotId, '--yes')).toMatchObject({
    exitCode: 0,
    message: expect.stringContaining('Nothing is left to do by hand.'),
  });
  expect(await kubectl(['get', 'namespace', 'shop', '--output=jsonpath={.status.phase}'])).toBe('Active');
  expect(await nodeStates()).toEqual(rolled);
  await expect.poll(async () => blockersOf(await order('plan')), { timeout: 240_000 }).toEqual([]);
});
