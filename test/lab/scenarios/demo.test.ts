import { readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubectl, onHub } from '../commands.ts';
import { down, traces } from '../down.ts';
import { amiOf, GROUPS, STATE, TO } from '../layout.ts';
import { machines } from '../node/machine.ts';
import { startWriter, watchWorkload } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import { allAt, controlPlaneNames, etcdStatus, get, nodeStates, runningVersions, shell } from '../probes/cluster.ts';
import { plan, status } from '../probes/replank.ts';
import { etcdOf } from '../supplies/debian.ts';

const expiries = (node: string) =>
  shell(
    node,
    'cd /etc/kubernetes/pki; for f in apiserver etcd/server etcd/peer; do openssl x509 -noout -enddate -in $f.crt; done',
  ).then((text) => text.split('\n').map((line) => Date.parse(line.replace('notAfter=', ''))));

async function observeStart() {
  return {
    instances: machines().map(({ instanceId }) => instanceId),
    etcd: await Promise.all(controlPlaneNames().map(etcdStatus)),
    expiries: await expiries('cp2'),
    manifest: await shell('cp2', 'cat /etc/kubernetes/manifests/kube-apiserver.yaml'),
    stopWriter: await startWriter(),
    stopWatching: await watchWorkload(),
  };
}

async function runDemo() {
  const demo = execa('npm', ['run', '-s', 'lab', '--', 'demo'], { all: true, reject: false });
  let started: ReturnType<typeof observeStart> | undefined;
  for await (const line of demo.iterable({ from: 'all' })) {
    console.log(line);
    if (line.startsWith('The lab is up')) started = observeStart();
  }
  const { exitCode, all: output } = await demo;
  const before = await started;
  if (!before) throw new Error(`The lab did not come up:\n${output}`);
  return { exitCode, output, before, writes: await before.stopWriter(), available: await before.stopWatching() };
}

let demo: Awaited<ReturnType<typeof runDemo>>;
beforeAll(async () => {
  demo = await runDemo();
});
afterAll(down);

test('the demo succeeds, and status says so', async () => {
  expect(demo.exitCode).toBe(0);
  expect(await status()).toMatchObject({ state: 'succeeded', to: TO });
});

test('every component and kubelet is at the target, and etcd has moved with the same members', async () => {
  const { tag } = await etcdOf('sid');
  for (const node of ['cp1', 'cp2', 'cp3']) expect(await runningVersions(node)).toEqual(allAt(TO, tag));
  for (const { version } of demo.before.etcd) expect(`${version}-0`).not.toBe(tag);
  const members = await Promise.all(controlPlaneNames().map(etcdStatus));
  expect(members.map(({ id }) => id)).toEqual(demo.before.etcd.map(({ id }) => id));
  expect(await nodeStates()).toEqual({ cp1: TO, cp2: TO, cp3: TO, w3: TO, w4: TO });
  const proxy = await get('--namespace=kube-system', 'daemonset/kube-proxy');
  expect(proxy.spec.template.spec.containers[0].image).toContain(`kube-proxy:${TO}`);
  // Asked node by node: the DaemonSet's own counts include a deleted Node until its pod has been collected.
  for (const { name } of machines()) {
    const { items } = await get(
      '--namespace=kube-system',
      'pods',
      '--selector=k8s-app=kube-proxy',
      `--field-selector=spec.nodeName=${name}`,
    );
    const containers = [{ image: expect.stringContaining(`kube-proxy:${TO}`) }];
    expect(items, name).toMatchObject([{ spec: { containers }, status: { containerStatuses: [{ ready: true }] } }]);
  }
});

test('etcd followers go first, and the leader hands over before it stops', () => {
  const leader = controlPlaneNames()[demo.before.etcd.findIndex(({ leads }) => leads)];
  const changes = demo.output.match(/✓.*Change etcd .*/g) ?? [];
  expect(changes).toHaveLength(3);
  expect(changes[2]).toContain(`(${leader}): moved etcd's leadership to cp`);
});

test('both workers are new instances, and their group is as it was but for the AMI', async () => {
  const group = await (await connectCloud()).group(GROUPS.worker);
  expect(group).toMatchObject({ size: [2, 2, 2], ami: amiOf(TO), suspended: [] });
  expect(group.instances).toHaveLength(2);
  for (const id of group.instances ?? []) expect(demo.before.instances).not.toContain(id);
  expect(machines().map(({ name }) => name)).toEqual(['cp1', 'cp2', 'cp3', 'w3', 'w4']);
});

test('the Deployment never fell below its budget, and its Service answers', async () => {
  expect(demo.available.length).toBeGreaterThan(100);
  // Exactly the budget: the watch was fine enough to see a pod move.
  expect(Math.min(...demo.available)).toBe(2);
  const { spec } = await get('service/web');
  expect(await shell('w4', `curl -sf --max-time 5 http://${spec.clusterIP}/`)).toContain('ok');
});

test('what was written before and during the upgrade is there', async () => {
  expect((await get('configmap/written-before')).data.text).toBe('still here');
  expect(demo.writes.acknowledged.length).toBeGreaterThan(100);
  expect(demo.writes.lost).toEqual([]);
});

test('certificates are renewed, backups stay, and staging is gone', async () => {
  const { backups, runId } = await status();
  for (const [index, expiry] of (await expiries('cp2')).entries())
    expect(expiry).toBeGreaterThan(demo.before.expiries[index] ?? Number.NaN);
  expect(await shell('cp2', `cat ${backups}/manifests/kube-apiserver.yaml`)).toBe(demo.before.manifest);
  expect(readdirSync(`${STATE}/.replank/lab/snapshots/lab/${runId}`)).toEqual(['etcd.db']);
  for (const node of controlPlaneNames()) {
    expect(await shell(node, 'ls /var/lib/replank/staging; ls /etc/systemd/system | grep replank || true')).toBe('');
  }
});

test('a second plan is empty', async () => {
  expect(await plan()).toMatchObject({ exitCode: 0, changes: [], findings: [] });
});

test('stock kubeadm is content with the cluster', async () => {
  const said = await shell('cp1', `kubeadm upgrade plan ${TO} 2>&1`);
  expect(said).toContain(`Cluster version: ${TO.slice(1)}`);
  expect(said).toContain(`kubeadm version: ${TO}`);
  expect(said).not.toMatch(/WARNING.*different|\[ERROR/i);
});

test("replank did it without the administrator's rights", async () => {
  const can = (...what: string[]) =>
    onHub(['kubectl', `--kubeconfig=${STATE}/replank.kubeconfig`, 'auth', 'can-i', ...what], { reject: false }).then(
      ({ stdout }) => stdout,
    );
  expect(await can('list', 'nodes')).toBe('yes');
  for (const what of ['get secrets', 'create pods', 'delete pods', 'update daemonsets']) {
    expect(await can(...what.split(' '), '--namespace=kube-system'), what).toBe('no');
  }
  expect(await kubectl(['get', 'nodes', '--output=yaml'])).not.toContain('replank/');
});

test('lab down leaves nothing behind, even when the lab has lost its own records', async () => {
  const init = Number(
    JSON.parse(readFileSync(`${STATE}/runc/${machines()[0]?.instanceId}/state.json`, 'utf8')).init_process_pid,
  );
  await execa('rm', ['-rf', `${STATE}/runc`, `${STATE}/machines`]);
  expect(traces().length).toBeGreaterThan(10);
  await execa('npm', ['run', '-s', 'lab', '--', 'down']);
  expect(traces()).toEqual([]);
  await expect.poll(() => readdirSync('/proc'), { timeout: 10_000 }).not.toContain(String(init));
});
