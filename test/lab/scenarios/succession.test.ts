import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { down } from '../down.ts';
import { amiOf, FROM, GROUPS, TO } from '../layout.ts';
import { machine, machines } from '../node/machine.ts';
import { startWriter } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import {
  allAt,
  controlPlaneNames,
  etcdctl,
  kubeadmConfig,
  nodeStates,
  runningVersions,
  shell,
} from '../probes/cluster.ts';
import { apply, plan, saidBy, untilPlannable, withServer, withSetting } from '../probes/replank.ts';
import { editManifest } from '../probes/staging.ts';
import { up } from '../up.ts';
import { setUserData } from '../user-data.ts';

const BETWEEN = 'v1.34.0';
const replacing = (maxSurge: number) =>
  withSetting(['controlPlane'], {
    strategy: 'replace',
    maxSurge,
    instanceRole: 'lab-node',
    amis: { [BETWEEN]: amiOf(BETWEEN), [TO]: amiOf(TO) },
  });

async function members() {
  const { members: all } = JSON.parse(await etcdctl(controlPlaneNames()[0] ?? '', 'member list -w json'));
  return all
    .map(({ name, isLearner }: { name?: string; isLearner?: boolean }) => (isLearner ? 'a learner' : name))
    .sort();
}

async function applyUnderWrites(to: string, ...args: string[]) {
  const stopWriter = await startWriter(200);
  const run = await apply(to, ...args);
  const { acknowledged, lost } = await stopWriter();
  console.log(`${acknowledged.length} writes were acknowledged`);
  expect([acknowledged.length > 50, lost]).toEqual([true, []]);
  return run;
}

afterAll(down);

describe('three control-plane nodes', () => {
  let etcd: Awaited<ReturnType<typeof up>>;
  const group = async () => (await connectCloud()).group(GROUPS['control-plane']);
  beforeAll(async () => {
    etcd = await up({ workers: 0 });
  });

  test.for([
    [1, BETWEEN, ['cp4', 'cp5', 'cp6']],
    [0, TO, ['cp7', 'cp8', 'cp9']],
  ] as const)('are replaced with a surge of %i', async ([surge, to, names]) => {
    await replacing(surge);
    await untilPlannable(`--to=${to}`);
    const run = await applyUnderWrites(to);
    expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
    expect([await members(), controlPlaneNames()]).toEqual([names, names]);
    expect(await nodeStates()).toEqual(Object.fromEntries(names.map((name) => [name, to])));
    for (const name of names) expect(await runningVersions(name)).toEqual(allAt(to, etcd.newerEtcd));
    expect(await group()).toMatchObject({ size: [3, 3, 3], ami: amiOf(to), suspended: [] });
    expect(await (await connectCloud()).targetStates()).toEqual(['healthy', 'healthy', 'healthy']);
    expect(await plan(to)).toMatchObject({ exitCode: 0, changes: [] });
  });
});

describe('one control-plane node that is reached through /etc/hosts', () => {
  const POLICY =
    'echo \'{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}\' > /etc/kubernetes/pki/audit.json';
  const KEEP = '--keep=kube-apiserver';

  async function withoutBalancer() {
    await replacing(1);
    await withSetting(['targetGroups'], []);
    await withSetting(['pools', 'workers', 'strategy'], 'in-place');
    await withServer('https://10.77.0.11:6443', { relayed: false });
  }

  beforeAll(async () => {
    await up({ controlPlanes: 1, workers: 1, endpointName: 'api.lab' });
    await shell('cp1', POLICY);
    await editManifest('cp1', 'kube-apiserver', ({ containers }) =>
      containers[0].command.push('--audit-policy-file=/etc/kubernetes/pki/audit.json'),
    );
    await untilPlannable(KEEP);
  });

  test('cannot go first and be succeeded afterwards', async () => {
    await replacing(0);
    expect(saidBy(await plan(TO, KEEP))['surge-needed:lab']).toMatch(/^blocker/);
  });

  test.for([
    ['lacks a file that the API server needs', '', /\/etc\/kubernetes\/pki\/audit\.json is missing/],
    // Its etcd cannot hear from the leader, so it stays a learner.
    [
      'cannot finish its join',
      `mkdir -p /etc/kubernetes/pki; ${POLICY}; iptables -I INPUT -p tcp --dport 2380 -j DROP; iptables -I OUTPUT -p tcp --dport 2380 -j DROP`,
      /Join control plane/,
    ],
  ] as const)('stays, with nothing left behind, if its successor %s', async ([, script, message]) => {
    await withoutBalancer();
    await withSetting(['timeouts', 'joinSeconds'], script ? 45 : 900);
    setUserData('control-plane', script);
    expect(await apply(TO, KEEP)).toMatchObject({ state: 'rolled-back', message: expect.stringMatching(message) });
    expect([await members(), controlPlaneNames(), await nodeStates()]).toEqual([
      ['cp1'],
      ['cp1'],
      { cp1: FROM, w1: FROM },
    ]);
    expect((await kubeadmConfig()).kubernetesVersion).toBe(FROM);
    expect(await (await connectCloud()).group(GROUPS['control-plane'])).toMatchObject({
      size: [1, 1, 1],
      ami: amiOf(FROM),
    });
  });

  test('is replaced, and every node and replank itself find the new one', async () => {
    await withoutBalancer();
    setUserData('control-plane', `mkdir -p /etc/kubernetes/pki; ${POLICY}`);
    expect(await applyUnderWrites(TO, KEEP)).toMatchObject({ exitCode: 0, state: 'succeeded' });
    const [name = ''] = controlPlaneNames();
    expect([name === 'cp1', await members(), await nodeStates()]).toEqual([false, [name], { [name]: TO, w1: TO }]);
    for (const each of machines())
      expect(await shell(each.name, 'grep -h api.lab /etc/hosts /var/lib/kubelet/pods/*/etc-hosts | sort -u')).toBe(
        `${machine(name).address} api.lab`,
      );
    expect(await shell(name, "pgrep -af '^kube-apiserver '")).toContain('--audit-policy-file');
    expect(await plan()).toMatchObject({ exitCode: 0, changes: [] });
  });
});
