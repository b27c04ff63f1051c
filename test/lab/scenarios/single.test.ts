import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, serveBroken } from '../faults.ts';
import { FROM, HUB, TO } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { startWriter } from '../probes/clients.ts';
import { allAt, get, manifestDigests, nodeStates, runningVersions, shell } from '../probes/cluster.ts';
import { apply, applyAsFarAs, OLD_CONTAINERD, plan } from '../probes/replank.ts';
import { BROKEN_IMAGE_SAYS } from '../supplies/images.ts';
import { up } from '../up.ts';

const SYSTEM = '--namespace=kube-system';
let etcd: Awaited<ReturnType<typeof up>>;

beforeAll(async () => {
  etcd = await up({ controlPlanes: 1, workers: 0, localEtcd: { dataDir: '/var/elsewhere/etcd' }, misleading: true });
});
afterEach(clearFaults);
afterAll(down);

describe('with one control-plane node', () => {
  test('a broken API server is rolled back while the API is down', async () => {
    const manifests = await manifestDigests();
    serveBroken('cp1', `kube-apiserver:${TO}`);

    const run = await apply();

    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain(`kube-apiserver: ${BROKEN_IMAGE_SAYS}`);
    expect(await manifestDigests()).toEqual(manifests);
    expect(await runningVersions('cp1')).toEqual(allAt(FROM, etcd.olderEtcd));
  });

  test('a broken etcd that leaves its data unreadable is rolled back, and no write is lost', async () => {
    const manifests = await manifestDigests();
    serveBroken('cp1', `etcd:${etcd.newerEtcd}`);
    const stopWriter = await startWriter(100);
    const { ended } = await applyAsFarAs('  Change etcd');
    await shell('cp1', 'head -c 65536 /dev/urandom | dd of=/var/elsewhere/etcd/member/snap/db conv=notrunc');
    const run = await ended;

    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain(`etcd: ${BROKEN_IMAGE_SAYS}`);
    expect(run.progress).toContain('got the snapshot from after the API server stopped');
    expect(await manifestDigests()).toEqual(manifests);
    expect(await runningVersions('cp1')).toEqual(allAt(FROM, etcd.olderEtcd));
    const { acknowledged, lost } = await stopWriter();
    expect(acknowledged.length).toBeGreaterThan(50);
    expect(lost).toEqual([]);
    await shell('cp1', 'rm -r /var/elsewhere/etcd/replank-*');
  });

  describe('etcd data elsewhere, a misleading hostname and route, no kube-proxy and a Corefile of its own', () => {
    let run: Awaited<ReturnType<typeof apply>>;
    let lost: string[];
    let Corefile: string;

    beforeAll(async () => {
      await kubectl(['delete', SYSTEM, 'daemonset/kube-proxy', 'configmap/kube-proxy']);
      Corefile = `${(await get(SYSTEM, 'configmap/coredns')).data.Corefile}corp.example:53 {\n    forward . 127.0.0.53\n}\n`;
      await kubectl(['patch', SYSTEM, 'configmap/coredns', '--patch', JSON.stringify({ data: { Corefile } })]);
      await kubectl(['create', 'configmap', 'written-before']);
      // As an internal Network Load Balancer does with a connection that it would route back to its caller.
      await shell('cp1', `iptables -I OUTPUT -p tcp -d ${HUB} --dport 6443 -j REJECT`);
      const stopWriter = await startWriter();
      run = await apply();
      ({ lost } = await stopWriter());
    });

    test('it is upgraded, with its data', async () => {
      expect(run).toMatchObject({
        exitCode: 0,
        state: 'succeeded',
        findings: [{ id: OLD_CONTAINERD }, { code: 'api-downtime' }],
      });
      // Until the prepull, the node still had the broken images of the tests above under the target's tags.
      expect(run.progress).toContain(`Rehearsed ${TO} with etcd ${etcd.newerEtcd} on cp1`);
      expect(await runningVersions('cp1')).toEqual(allAt(TO, etcd.newerEtcd));
      expect(await nodeStates()).toEqual({ cp1: TO });
      expect((await get('configmap/written-before')).kind).toBe('ConfigMap');
      expect(lost).toEqual([]);
      expect(await shell('cp1', 'ls /var/elsewhere/etcd; ls /var/lib/etcd 2>/dev/null || true')).toBe('member');
    });

    test('its name and address come from the live node', async () => {
      expect(await shell('cp1', 'uname -n; ip route show default')).toMatch(/^short\ndefault via 10\.78\./);
      const manifests = await shell('cp1', 'cat /etc/kubernetes/manifests/*');
      expect(manifests).toContain('--name=cp1');
      expect(manifests).toContain(`--advertise-address=${machine('cp1').address}`);
      expect(manifests).not.toContain('10.78.');
    });

    test('kube-proxy is not reinstalled, and CoreDNS is upgraded with its Corefile kept', async () => {
      expect(await kubectl(['get', SYSTEM, 'daemonsets,configmaps', '--output=name'])).not.toContain('kube-proxy');
      expect(run.progress).toContain('Upgrade add-on (coredns)');
      expect((await get(SYSTEM, 'configmap/coredns')).data.Corefile).toBe(Corefile);
    });

    test('a second plan is empty', async () => {
      expect(await plan()).toMatchObject({ exitCode: 0, changes: [], findings: [] });
    });
  });
});
