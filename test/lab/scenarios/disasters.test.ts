import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, collectImage, cutOff, serveBroken } from '../faults.ts';
import { FROM, GROUPS, REGISTRY, TO } from '../layout.ts';
import { machine, reboot } from '../node/machine.ts';
import { startWriter } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import { allAt, controlPlaneNames, manifestDigests, runningVersions, shell } from '../probes/cluster.ts';
import { APPLY, apply, order, runAsFarAs, status, untilPlannable } from '../probes/replank.ts';
import { up } from '../up.ts';

let etcd: Awaited<ReturnType<typeof up>>;
let cloud: Awaited<ReturnType<typeof connectCloud>>;
let manifests: object;

const SLOWLY = { timeout: 300_000, interval: 2000 };

/** Starts an upgrade, and returns once the first node has done this step, with that node's name. */
async function upgradeAsFarAs(step: string) {
  const running = await runAsFarAs(APPLY, new RegExp(`✓.*${step}`));
  const withheld = await manifestDigests();
  const node = controlPlaneNames().find((name) => !withheld[name].includes('kube-scheduler.yaml'));
  return { ...running, node: node ?? expect.unreachable() };
}

async function expectWholeAt(version: string, etcdTag: string) {
  for (const node of controlPlaneNames()) expect(await runningVersions(node)).toEqual(allAt(version, etcdTag));
  expect(await cloud.targetStates()).toEqual(['healthy', 'healthy', 'healthy']);
  expect(await cloud.group(GROUPS['control-plane'])).toMatchObject({ suspended: [], size: [3, 3, 3] });
}

beforeAll(async () => {
  etcd = await up({ workers: 0 });
  cloud = await connectCloud();
  manifests = await manifestDigests();
});
afterEach(clearFaults);
afterAll(down);

describe('with every acknowledged write read back, the cluster is as it was', () => {
  let stopWriter: Awaited<ReturnType<typeof startWriter>>;
  beforeEach(async () => {
    await untilPlannable();
    stopWriter = await startWriter();
  });
  afterEach(async () => {
    const { acknowledged, lost } = await stopWriter();
    expect(acknowledged.length).toBeGreaterThan(20);
    expect(lost).toEqual([]);
    expect(await manifestDigests()).toEqual(manifests);
    await expectWholeAt(FROM, etcd.olderEtcd);
  });

  test('after two runs have raced for it, and the winner was paused and rolled back', async () => {
    const racing = [apply(), apply()];
    const loser = await Promise.race(racing);
    expect(loser).toMatchObject({ exitCode: 3, state: 'blocked', findings: [{ code: 'cluster-locked' }] });
    await expect.poll(async () => (await status()).step?.name, { ...SLOWLY, interval: 200 }).toMatch(/\(cp\d/);

    const paused = await order('pause', '--reason', 'a second look');
    expect(paused).toMatchObject({ state: 'parked', orders: [{ verb: 'pause', reason: 'a second look' }] });
    expect(loser.message).toContain(paused.runId);
    expect((await Promise.all(racing)).map(({ state }) => state).sort()).toEqual(['blocked', 'parked']);
    const versions = await Promise.all(controlPlaneNames().map(runningVersions));
    expect(versions.map((each) => each['kube-scheduler']).sort()).toEqual([FROM, FROM, TO]);

    const back = await order('rollback', '--yes');
    expect(back).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(back.progress).toMatch(new RegExp(`BACK TO.*cp\\d +kube-apiserver +${TO} +${FROM}`, 's'));
  });

  test('after replank was killed with the API server withheld, and that node then lost power', async () => {
    const { node, kill } = await upgradeAsFarAs('Stop API server');
    await kill();
    await sleep(15_000);
    await reboot(machine(node));
    expect((await manifestDigests())[node]).not.toContain('kube-apiserver.yaml');

    await expect.poll(async () => (await runningVersions(node))['kube-scheduler'], SLOWLY).toBe(FROM);
    expect(await runningVersions(node)).toMatchObject({ 'kube-apiserver': FROM });
    expect(await order('abort')).toMatchObject({ exitCode: 4, state: 'aborted' });
  });

  test('after a node was rebooted in the middle of a swap', async () => {
    const { node, end } = await upgradeAsFarAs('Stop API server');
    await shell(node, 'timeout 60 sh -c "while [ -e /etc/kubernetes/manifests/etcd.yaml ]; do sleep 0.05; done"');
    await reboot(machine(node));
    const run = await end();
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain(`swap failed on ${node}`);
  });

  test('after a node was cut off the network for longer than it waits', async () => {
    const { node, end } = await upgradeAsFarAs('Stop API server');
    const reconnect = await cutOff(node);
    await expect.poll(async () => (await manifestDigests())[node], SLOWLY).toContain('kube-scheduler.yaml');
    await reconnect();
    const run = await end();
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain("the node's own timer has taken over");
  });
});

test('a resume finishes what stock kubeadm began, pulls a collected image again, and names a refused mirror pod', async () => {
  const refusal = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: no-mirrors }
webhooks:
- name: no-mirrors.example.com
  clientConfig: { url: "https://127.0.0.1:9/" }
  rules: [{ apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }]
  objectSelector: { matchLabels: { component: kube-scheduler } }
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]`;
  await untilPlannable();
  const stopWriter = await startWriter();
  serveBroken('cp3', `kubelet.sha256:${TO}`, 'not a checksum');
  const { runId, state } = await apply();
  expect(state).toBe('blocked');
  clearFaults();
  await shell('cp1', `/var/lib/replank/staging/${runId}/bin/kubeadm upgrade apply ${TO} --yes --skip-phases=preflight`);
  await untilPlannable();

  const first = await runAsFarAs(APPLY, /✓.*Prepull/);
  expect(await order('pause')).toMatchObject({ state: 'parked' });
  await first.end();
  const { end } = await runAsFarAs(['resume', 'lab'], /✓.*Prepull/);
  await kubectl(['apply', '-f', '-'], refusal);

  for (const node of ['cp2', 'cp3']) await collectImage(node, `${REGISTRY}/kube-apiserver:${TO}`);
  await expect
    .poll(async () => (await status()).step?.waitingFor, SLOWLY)
    .toMatch(/kube-scheduler on cp\d.*the component runs, but is not mirrored/);
  await kubectl(['delete', '-f', '-'], refusal);
  const run = await end();

  expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
  expect(run.progress).toMatch(new RegExp(`Stop API server \\(cp\\d\\): pulled \\S+/kube-apiserver:${TO} again`));
  await expectWholeAt(TO, etcd.newerEtcd);
  expect((await stopWriter()).lost).toEqual([]);
});
