import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, collectImage, serveBroken } from '../faults.ts';
import { REGISTRY, TO } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import {
  allAt,
  controlPlaneNames,
  etcdctl,
  get,
  kubeadmConfig,
  manifestDigests,
  runningVersions,
  shell,
} from '../probes/cluster.ts';
import { apply, plan, saidBy, untilPlannable } from '../probes/replank.ts';
import { SYSTEM } from '../probes/staging.ts';
import { stripEtcdOfTls } from '../shapes/plain-etcd.ts';
import { up } from '../up.ts';

const SANS = { serverCertSANs: ['etcd.lab.example', 'not a name'], peerCertSANs: ['192.0.2.7'] };

const schemesOf = (members: string) => [...new Set(members.match(/https?(?=:)/g))];
const plainMembers = () => shell('cp1', 'nsenter -t "$(pgrep -x etcd)" -m -r etcdctl member list');
const idsIn = (members: string) => members.split('\n').map((line) => line.split(',')[0]);

afterEach(clearFaults);
afterAll(down);

describe.each([1, 3])('%i members in plain HTTP', (controlPlanes) => {
  let etcd: Awaited<ReturnType<typeof up>>;

  beforeAll(async () => {
    etcd = await up({ controlPlanes, workers: 0 });
    await kubectl(['create', 'configmap', 'written-before']);
    await stripEtcdOfTls();
    // One cluster asks for plain HTTP in kubeadm's configuration too. The other has it only by hand.
    const config = await kubeadmConfig();
    Object.assign(config.etcd.local, SANS);
    if (controlPlanes === 1)
      config.apiServer = { extraArgs: [{ name: 'etcd-servers', value: 'http://127.0.0.1:2379' }] };
    await kubectl([
      'patch',
      SYSTEM,
      'configmap/kubeadm-config',
      '--patch',
      JSON.stringify({ data: { ClusterConfiguration: stringify(config) } }),
    ]);
    await untilPlannable();
  });

  test('go back with an API server that fails', async () => {
    const manifests = await manifestDigests();
    for (const node of controlPlaneNames()) serveBroken(node, `kube-apiserver:${TO}`);
    const stopWriter = await startWriter();
    const run = await apply();
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.progress).toMatch(/✓.*Roll back: Change etcd/);
    expect(await manifestDigests()).toEqual(manifests);
    expect(schemesOf(await plainMembers())).toEqual(['http']);
    expect((await stopWriter()).lost).toEqual([]);
    for (const node of controlPlaneNames()) await collectImage(node, `${REGISTRY}/kube-apiserver:${TO}`);
  });

  test('end in TLS, with their data and the names that kubeadm-config asks for', async () => {
    expect(Object.keys(saidBy(await plan()))).toEqual(
      expect.arrayContaining(['etcd-moves-to-tls:lab', 'etcd-san-unusable:not a name']),
    );
    const before = await plainMembers();
    const stopWriter = await startWriter();
    const run = await apply();
    const { acknowledged, lost } = await stopWriter();
    expect(run).toMatchObject({ exitCode: 0, state: 'succeeded' });
    const members = await etcdctl('cp1', 'member list');
    expect({ ids: idsIn(members), schemes: schemesOf(members), lost }).toEqual({
      ids: idsIn(before),
      schemes: ['https'],
      lost: [],
    });
    expect((await get('configmap/written-before')).kind).toBe('ConfigMap');
    console.log(`${acknowledged.length} writes were acknowledged`);

    for (const node of controlPlaneNames()) {
      expect(await runningVersions(node)).toEqual(allAt(TO, etcd.newerEtcd));
      const namesIn = (name: string) =>
        shell(node, `openssl x509 -in /etc/kubernetes/pki/etcd/${name}.crt -noout -ext subjectAltName`);
      expect([await namesIn('server'), await namesIn('peer')]).toEqual([
        expect.stringContaining('etcd.lab.example'),
        expect.stringContaining('192.0.2.7'),
      ]);
      expect(await shell(node, 'cat /etc/kubernetes/manifests/*')).not.toMatch(/http:\S+:23(79|80)/);
    }
    expect(JSON.stringify(await kubeadmConfig())).not.toContain('http:');
    expect(await plan()).toMatchObject({ changes: [], findings: [] });
  });
});
