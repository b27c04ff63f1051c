import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { whyMirrorPodDiffers } from '../../../core/policy/component-status.ts';
import { readMirrorPods } from '../../../lambdas/clients/kubernetes/control-plane.ts';
import { deleteNode } from '../../../lambdas/clients/kubernetes/nodes.ts';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, serveBroken } from '../faults.ts';
import { FROM, GROUPS, REGISTRY, STATE, TO } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { connectCloud } from '../probes/cloud.ts';
import { connectApi, get, manifestDigests, processIds, shell } from '../probes/cluster.ts';
import { apply, blockersOf, plan, status, untilPlannable, withServer, withSetting } from '../probes/replank.ts';
import { up } from '../up.ts';

const SCHEDULER = '/etc/kubernetes/manifests/kube-scheduler.yaml';
const CREDENTIAL = `${STATE}/replank.kubeconfig`;

const fingerprint = async () => ({
  manifests: await manifestDigests(),
  processes: await processIds(),
  files: await shell(
    'cp1',
    'find /etc/kubernetes /var/lib/replank/staging -type f 2>/dev/null | sort | xargs sha256sum',
  ),
  objects: await kubectl([
    'get',
    '-A',
    'configmaps,daemonsets,deployments,roles,clusterroles',
    '-o=jsonpath={.items[*].metadata.resourceVersion}',
  ]),
});

beforeAll(() => up({ controlPlanes: 1, workers: 1 }));
afterEach(clearFaults);
afterAll(down);

test('a plan lists every change, and changes nothing', async () => {
  const before = await fingerprint();
  const { exitCode, changes } = await plan();
  expect(exitCode).toBe(0);
  expect(changes).toContainEqual({ subject: 'cp1', component: 'kube-apiserver', from: FROM, to: TO, method: 'swap' });
  expect(changes).toContainEqual({ subject: 'w1', component: 'kubelet', from: FROM, to: TO, method: 'replace' });
  expect(await fingerprint()).toEqual(before);
});

test.for([
  ['a downgrade', ['v1.32.3'], 'downgrade', `Choose ${FROM}`],
  ['a minor on the way that has no binaries', ['v1.36.0'], 'hop-unavailable', 'Add kubeadm, kubelet and kubectl of'],
  ['an older etcd', [TO, '--etcd-image-tag=3.5.9-0'], 'etcd-downgrade', 'or a later tag'],
  [
    'etcd 3.6, whose patch hop the registry lacks',
    [TO, '--etcd-image-tag=3.6.5-0'],
    'image-unavailable',
    'Check its tag',
  ],
] as const)('%s is blocked with its remedy, and nothing changes', async ([, args, code, remedy]) => {
  const { manifests, processes, objects } = await fingerprint();
  const run = await apply(...args);
  expect(run).toMatchObject({ exitCode: 3, state: 'blocked' });
  expect(blockersOf(run)).toContainEqual(expect.objectContaining({ code, remedy: expect.stringContaining(remedy) }));
  expect(await fingerprint()).toMatchObject({ manifests, processes, objects });
});

test('an image that cannot be pulled stops the run before any change', async () => {
  const { manifests, processes } = await fingerprint();
  const run = await apply(TO, '--etcd-image-tag=3.5.99-0');
  expect(run).toMatchObject({ exitCode: 3, state: 'blocked', message: expect.stringContaining('etcd:3.5.99-0') });
  expect(await fingerprint()).toMatchObject({ manifests, processes });
});

test('a kubeadm that does not match its checksum is never run', async () => {
  serveBroken('cp1', `kubeadm:${TO}`, '#!/bin/sh\ntouch /var/ran\n');
  expect(blockersOf(await plan())).toMatchObject([{ message: expect.stringContaining('checksum') }]);
  expect(await shell('cp1', 'ls /var')).not.toMatch(/^ran$/m);
});

test('an instance refresh is a blocker', async () => {
  const { autoScaling } = await connectCloud();
  const group = { AutoScalingGroupName: GROUPS.worker };
  await autoScaling.startInstanceRefresh(group);
  onTestFinished(async () => void (await autoScaling.cancelInstanceRefresh(group)));
  expect(blockersOf(await plan())).toMatchObject([{ code: 'instance-refresh', subject: GROUPS.worker }]);
});

test('an API server that accepts a connection and never answers ends the plan with a blocker', async () => {
  await withServer(`https://${machine('cp1').address}:6444`);
  const silent = shell(
    'cp1',
    `exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 6444, Listen => 50); sleep 40'`,
  );
  expect(blockersOf(await plan())).toMatchObject([
    { code: 'api-unreachable', message: expect.stringContaining('no answer within') },
  ]);
  await silent;
});

test('a mirror pod whose status alone has changed is not taken for a new pod', async () => {
  const api = await connectApi(CREDENTIAL);
  const pod = ['--namespace=kube-system', 'pod/kube-scheduler-cp1'];
  const before = { object: await get(...pod), mirror: (await readMirrorPods(api))('cp1', 'kube-scheduler') };
  await kubectl(['patch', ...pod, '--subresource=status', '--patch={"status":{"message":"changed"}}']);
  expect((await get(...pod)).metadata.resourceVersion).not.toBe(before.object.metadata.resourceVersion);

  const mirror = (await readMirrorPods(api))('cp1', 'kube-scheduler');
  const { hash = '', image = '' } = before.mirror ?? {};
  expect(await shell('cp1', 'ls /var/lib/kubelet/pods')).toContain(hash);
  expect(whyMirrorPodDiffers({ hash, image }, mirror)).toBeUndefined();
  expect(whyMirrorPodDiffers({ hash: 'f'.repeat(32), image }, mirror)).toContain(`saw hash ${hash}`);
});

test("a Node that has taken an old Node's name is not deleted in its place", async () => {
  const api = await connectApi(CREDENTIAL);
  const register = async () => {
    await kubectl(['create', '-f', '-'], 'apiVersion: v1\nkind: Node\nmetadata: { name: reused }');
    return { name: 'reused', uid: (await get('node/reused')).metadata.uid };
  };
  const old = await register();
  await deleteNode(api, old);
  await deleteNode(api, old);
  const successor = await register();
  await deleteNode(api, old);
  expect((await get('node/reused')).metadata.uid).toBe(successor.uid);
  await deleteNode(api, successor);
});

test('a manifest that differs only in layout and spelled-out defaults is no change', async () => {
  const { spec, ...rest } = parse(await shell('cp1', `cat ${SCHEDULER}`));
  const reworded = { spec: { restartPolicy: 'Always', dnsPolicy: 'ClusterFirst', ...spec }, ...rest };
  const processes = await processIds();
  await shell(
    'cp1',
    `cat > /etc/kubernetes/draft && mv /etc/kubernetes/draft ${SCHEDULER}`,
    stringify(reworded, { indent: 4 }),
  );
  const manifests = await manifestDigests();

  const run = await apply(FROM);

  expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
  expect(run.progress).not.toContain('Wait for hash');
  expect(await fingerprint()).toMatchObject({ manifests, processes });
});

test('a stray copy of a manifest, and a flag that the upgrade would drop, are blockers', async () => {
  const original = await shell('cp1', `cat ${SCHEDULER}`);
  onTestFinished(async () => void (await shell('cp1', `rm ${SCHEDULER}.bak; cat > ${SCHEDULER}`, original)));
  await shell(
    'cp1',
    `sed -i 's/^\\( *\\)- --leader-elect=true/&\\n\\1- --profiling=false/' ${SCHEDULER} && cp ${SCHEDULER} ${SCHEDULER}.bak`,
  );
  expect(blockersOf(await plan())).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ code: 'duplicate-manifest', message: expect.stringContaining(`${SCHEDULER}.bak`) }),
      expect.objectContaining({ code: 'hand-edit', message: expect.stringContaining('--profiling') }),
    ]),
  );
});

test('an add-on that is short of pods is a blocker', async () => {
  const coredns = ['--namespace=kube-system', 'deployment/coredns'];
  await kubectl(['set', 'image', ...coredns, `coredns=${REGISTRY}/broken:1`]);
  onTestFinished(async () => void (await kubectl(['rollout', 'undo', ...coredns])));
  expect(blockersOf(await plan())).toContainEqual(
    expect.objectContaining({ code: 'addon-unhealthy', subject: 'coredns' }),
  );
});

test('when the old API server does not come back either, the run halts with both errors', async () => {
  await untilPlannable();
  serveBroken('cp1', `kube-apiserver:${TO}`);
  const images = 'ctr -n k8s.io images';
  await shell(
    'cp1',
    `${images} pull --plain-http ${REGISTRY}/broken:1 && ${images} tag --force ${REGISTRY}/{broken:1,kube-apiserver:${FROM}}`,
  );
  await withSetting(['timeouts', 'componentSeconds'], 30);

  const run = await apply();

  expect(run).toMatchObject({ exitCode: 1, state: 'halted' });
  expect(run.message).toMatch(
    /^The new kube-apiserver on cp1 did not become healthy.*keeps exiting.*\nRoll back: Wait for hash.*Timed out after 30 s.*a person is needed/s,
  );
  expect((await (await connectCloud()).group(GROUPS['control-plane'])).suspended).toContain('ReplaceUnhealthy');
  expect(await status()).toMatchObject({ state: 'halted', backups: run.backups });
});
