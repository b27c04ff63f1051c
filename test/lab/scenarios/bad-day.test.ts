import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { kubectl, replank } from '../commands.ts';
import { down } from '../down.ts';
import { amiOf, CLUSTER, FROM, GROUPS, TO } from '../layout.ts';
import { machines } from '../node/machine.ts';
import { connectCloud } from '../probes/cloud.ts';
import { allAt, etcdctl, get, kubeadmConfig, nodeStates, runningVersions, shell } from '../probes/cluster.ts';
import { deployment, podOf, untilAvailable } from '../probes/objects.ts';
import { APPLY, apply, blockersOf, order, plan, runAsFarAs, untilPlannable, withSetting } from '../probes/replank.ts';
import { editManifest, manifestOf, SYSTEM, withObjects, withShell } from '../probes/staging.ts';
import { up } from '../up.ts';

// One control-plane node, whose group terminates it once its load balancer has held it unhealthy for some seconds.
const GROUP = GROUPS['control-plane'];
let etcd: Awaited<ReturnType<typeof up>>;
let cloud: Awaited<ReturnType<typeof connectCloud>>;
let instances: unknown;

beforeAll(async () => {
  etcd = await up({ controlPlanes: 1, workers: 1 });
  cloud = await connectCloud();
  await cloud.autoScaling.updateAutoScalingGroup({ AutoScalingGroupName: GROUP, HealthCheckType: 'ELB' });
  ({ instances } = await cloud.group(GROUP));
});
afterAll(down);

async function expectAsBefore() {
  expect(await runningVersions('cp1')).toEqual(allAt(FROM, etcd.olderEtcd));
  expect((await kubeadmConfig()).kubernetesVersion).toBe(FROM);
  expect(Object.values(await nodeStates())).toEqual([FROM, FROM]);
  expect(await cloud.group(GROUP)).toMatchObject({ instances, suspended: [] });
}

/** From now on, an API server of the target version is ended whenever it starts. */
const killNewApiServer = () =>
  withShell(
    'cp1',
    `systemd-run --unit=killer bash -c 'while sleep 0.3; do for pid in $(pgrep -f "^kube-apiserver "); do
      ! /proc/$pid/exe --version | grep -q ${TO} || kill -KILL $pid; done; done'`,
    'systemctl stop killer',
  );

/** Puts replank's folder and kubeadm's on a small disk, which fills just after the API server's manifest has been taken away. */
async function fillDiskMidSwap() {
  await withShell(
    'cp1',
    `mkdir -p /var/lib/replank && mount -t tmpfs -o size=900m tmpfs /var/lib/replank && cp -a /etc/kubernetes /var/lib/replank/etc &&
    mount --bind /var/lib/replank/etc /etc/kubernetes && systemctl restart kubelet`,
    'umount --lazy /etc/kubernetes /var/lib/replank && systemctl restart kubelet',
  );
  // The filler works in the folder that it starts in, so once that tmpfs is unmounted it cannot reach the host's disk.
  const isFull = shell(
    'cp1',
    `set -e; timeout 300 sh -c 'while [ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]; do sleep 0.1; done'; sleep 1
    mount -o remount,size=$(($(df -k --output=used /var/lib/replank | tail -n 1) + 1024))k /var/lib/replank
    systemd-run --unit=filler sh -c 'cd /var/lib/replank && stat -f . | grep -q tmpfs || exit; while :; do cat /dev/zero >>filler; sleep 0.05; done' 2>&1`,
  );
  onTestFinished(async () => void (await shell('cp1', 'systemctl stop filler')));
  return { isFull };
}

test('whatever would be lost with a worker blocks the plan, and so does a clock that is wrong', async () => {
  const pinned = (name: string, source: object) => [
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name, finalizers: [] },
      spec: {
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['w1'] }] },
            ],
          },
        },
        ...source,
      },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name },
      spec: {
        volumeName: name,
        storageClassName: '',
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: '1Gi' } },
      },
    },
  ];
  const [container] = podOf('files').spec.containers;
  const job = podOf('batch', { restartPolicy: 'Never' });
  await withObjects(
    ...pinned('idle', { local: { path: '/var/tmp' } }).toReversed(),
    ...pinned('topolvm', { csi: { driver: 'topolvm.io', volumeHandle: 'one' } }).toReversed(),
    deployment('files', 1, {
      containers: [{ ...container, volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
      volumes: [{ name: 'data', hostPath: { path: '/var/lib/files', type: 'DirectoryOrCreate' } }],
    }),
    {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'batch' },
      spec: { template: { ...job, metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } } },
    },
  );
  await untilAvailable();
  await kubectl(['wait', '--for=jsonpath={.status.phase}=Bound', 'pvc', '--all', '--timeout=60s']);
  await withShell(
    'cp1',
    `printf '%s\\n' '#!/bin/sh' '[ "$*" != +%s ] || exec expr $(/usr/bin/date +%s) + 200' 'exec /usr/bin/date "$@"' >/usr/local/sbin/date
    chmod +x /usr/local/sbin/date`,
    'rm /usr/local/sbin/date',
  );

  const planned = await plan();
  expect(
    blockersOf(planned)
      .map(({ id }) => id)
      .sort(),
  ).toEqual([
    'clock-skew:cp1',
    'host-path-data:default/files',
    'local-volume:default/idle',
    'local-volume:default/topolvm',
  ]);
  expect(planned.findings).toContainEqual(expect.objectContaining({ id: 'job-holds-drain:default/batch' }));
});

test('the API comes back although the disk has filled while it was stopped', async () => {
  await untilPlannable();
  const { isFull } = await fillDiskMidSwap();
  const run = await apply();
  await isFull;
  expect(run).toMatchObject({ state: 'rolled-back', message: expect.stringContaining('No space left on device') });
  await expectAsBefore();
});

test("so does the node's own watchdog bring it back, when replank has died too", async () => {
  await untilPlannable();
  const { isFull } = await fillDiskMidSwap();
  const running = replank(APPLY, { reject: false });
  const withheld = shell(
    'cp1',
    `timeout 300 sh -c 'while [ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]; do sleep 0.1; done'`,
  );
  const endedEarly = running.then(({ stdout, stderr }) => `${stderr}\n${stdout}`);
  expect(await Promise.race([withheld, endedEarly]), 'what a run said that stopped no API server').toBe('');
  running.kill('SIGKILL');
  await Promise.all([running, isFull]);
  await shell('cp1', 'sleep 8; touch -d "-3 min" /var/lib/replank/guard/heard-from-*');
  await expect
    .poll(() => runningVersions('cp1'), { timeout: 120_000, interval: 2000 })
    .toEqual(allAt(FROM, etcd.olderEtcd));
  expect(await order('rollback', '--yes')).toMatchObject({ state: 'rolled-back' });
  await expectAsBefore();
});

test('a scheduler that never becomes ready goes back, and a later rollback keeps what was edited meanwhile', async () => {
  // The new API server cannot list these, so its scheduler answers /healthz and never fills its cache.
  const object = { apiVersion: 'resource.k8s.io/v1alpha3', kind: 'DeviceClass', metadata: { name: 'gpu' }, spec: {} };
  await etcdctl('cp1', `put /registry/deviceclasses/gpu '${JSON.stringify(object)}'`);
  await withSetting(['timeouts', 'componentSeconds'], 60);
  await untilPlannable();
  const run = await apply();
  expect(run).toMatchObject({ state: 'parked', message: expect.stringContaining('put back: kube-scheduler on cp1') });
  expect(await runningVersions('cp1')).toEqual({ ...allAt(TO, etcd.newerEtcd), 'kube-scheduler': FROM });
  await shell('cp1', 'curl -skf https://127.0.0.1:10259/readyz');
  await etcdctl('cp1', 'del /registry/deviceclasses/gpu');

  const processes = { AutoScalingGroupName: GROUP, ScalingProcesses: ['HealthCheck'] };
  const byHand = async (edit: Parameters<typeof editManifest>[2]) => {
    await cloud.autoScaling.suspendProcesses(processes);
    await editManifest('cp1', 'kube-apiserver', edit);
    await expect.poll(cloud.targetStates, { timeout: 60_000 }).toEqual(['healthy']);
    await cloud.autoScaling.resumeProcesses(processes);
  };
  const FLAG = '--encryption-provider-config=/etc/kubernetes/pki/encryption.json';
  const providers = [{ aescbc: { keys: [{ name: 'one', secret: btoa('x'.repeat(32)) }] } }, { identity: {} }];
  await shell(
    'cp1',
    'cat >/etc/kubernetes/pki/encryption.json',
    JSON.stringify({
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['secrets'], providers }],
    }),
  );
  await byHand((spec) => spec.containers[0].command.push(FLAG));
  await kubectl(['create', 'secret', 'generic', 'since', '--from-literal=password=written-since']);

  expect(await order('rollback', '--yes')).toMatchObject({ state: 'rolled-back' });
  await expectAsBefore();
  expect((await manifestOf('cp1', 'kube-apiserver')).spec.containers[0].command).toContain(FLAG);
  expect(atob((await get('secret/since')).data.password)).toBe('written-since');

  await kubectl(['delete', 'secret/since']);
  await byHand((spec) => spec.containers[0].command.splice(spec.containers[0].command.indexOf(FLAG), 1));
});

test('with onFailure: park, an API server that dies keeps Auto Scaling suspended, and its node stays', async () => {
  await withSetting(['onFailure'], 'park');
  await untilPlannable();
  const { end } = await runAsFarAs(APPLY, /✓.*Upload configuration/);
  await killNewApiServer();
  expect(await end()).toMatchObject({ state: 'parked', message: expect.stringContaining('No API server is serving') });

  await sleep(45_000);
  expect(await cloud.group(GROUP)).toMatchObject({ instances, suspended: expect.arrayContaining(['HealthCheck']) });
  const { stdout } = await replank(['status', CLUSTER], { reject: false });
  expect(stdout).toMatch(/suspended.*the API server on cp1 is not healthy/s);

  expect(await order('rollback', '--yes')).toMatchObject({ state: 'rolled-back' });
  await expectAsBefore();
});

test('by default, an API server that dies after its kubelet has been upgraded brings everything back', async () => {
  await untilPlannable();
  const { end } = await runAsFarAs(APPLY, /✓.*Uncordon/);
  await killNewApiServer();
  expect(await end()).toMatchObject({
    state: 'rolled-back',
    message: expect.stringContaining('No API server was serving, so the control plane went back first'),
  });
  await expectAsBefore();
  expect(await cloud.group(GROUPS.worker)).toMatchObject({ size: [1, 1, 1], ami: amiOf(FROM) });
});

const SPREAD = [
  {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    labelSelector: { matchLabels: { 'k8s-app': 'kube-dns' } },
  },
];
const coreDns = async () => (await get(SYSTEM, 'deployment/coredns')).spec.template.spec;
const EDITED = { containers: [{ resources: { limits: { memory: '900Mi' } } }], topologySpreadConstraints: SPREAD };
const worker = async () => (await get('nodes', '--selector=!node-role.kubernetes.io/control-plane')).items[0];

test("CoreDNS's edits and a worker's label and taint survive an upgrade, and a rollback that replaces the worker again", async () => {
  const spec = { ...EDITED, containers: [{ name: 'coredns', ...EDITED.containers[0] }] };
  await kubectl(['patch', SYSTEM, 'deployment/coredns', '--patch', JSON.stringify({ spec: { template: { spec } } })]);
  const { name } = (await worker()).metadata;
  await kubectl(['label', 'node', name, 'team=blue']);
  await kubectl(['taint', 'node', name, 'team=blue:PreferNoSchedule']);
  const marked = { metadata: { labels: { team: 'blue' } }, spec: { taints: [{ key: 'team' }] } };
  await untilPlannable();
  const before = await coreDns();

  const { end } = await runAsFarAs(APPLY, /✓.*Set AMI on group/);
  await vi.waitUntil(() => machines().length > 2, { timeout: 60_000 });
  await replank(['pause', CLUSTER], { reject: false });
  expect(await end()).toMatchObject({ state: 'parked' });
  expect(Object.values(await nodeStates())).toEqual([TO, TO]);
  expect(await coreDns()).toMatchObject(EDITED);
  expect((await coreDns()).containers[0].image).not.toBe(before.containers[0].image);
  expect(await worker()).toMatchObject(marked);

  expect(await order('rollback', '--yes')).toMatchObject({ state: 'rolled-back' });
  await expectAsBefore();
  expect(await coreDns()).toEqual(before);
  expect(await worker()).toMatchObject(marked);
});

test('rights that were revoked stay revoked', async () => {
  const revoked = [
    '--namespace=kube-public',
    'rolebinding/kubeadm:bootstrap-signer-clusterinfo',
    'clusterrolebinding/kubeadm:node-autoapprove-bootstrap',
  ];
  await kubectl(['delete', ...revoked]);
  await withSetting(['pools', 'workers', 'strategy'], 'in-place');
  await untilPlannable();
  expect(await apply()).toMatchObject({ state: 'succeeded' });
  expect(Object.values(await nodeStates())).toEqual([TO, TO]);
  expect(await kubectl(['get', ...revoked, '--ignore-not-found', '--output=name'])).toBe('');
  expect(await coreDns()).toMatchObject(EDITED);
  expect(await plan()).toMatchObject({ changes: [], findings: [] });
});
