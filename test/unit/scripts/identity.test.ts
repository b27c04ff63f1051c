/** A component is identified by its pod's whole name, under cgroup v1 or v2 and either cgroup driver. */
import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { type Command, MANIFESTS, snapshot, unpackSnapshot, upgradeKubelet } from './commands.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const HASH = '0'.repeat(32);
const ETCD = '/proc/5000000';
const RESET: Command = { operation: 'reset', parameters: {} };

function renamePod(node: TemporaryNode, name: string) {
  node.delete(`/var/log/pods/kube-system_etcd-node_${HASH}`);
  node.write(`/var/log/pods/kube-system_${name}_${HASH}/etcd/0.log`, '');
}

describe.runIf(IS_LINUX)('a process called etcd', () => {
  it('is not the member if its pod is etcd-events', () =>
    onNode((node) => {
      renamePod(node, 'etcd-events-node');
      expect(node.send(snapshot).stderr).toContain('etcd is not running');
    }));

  it("is the member if its pod has the kubelet's --hostname-override, in lower case", () =>
    onNode((node) => {
      renamePod(node, 'etcd-ip-1.ec2.internal');
      node.startKubelet(['--hostname-override=IP-1.ec2.internal']);
      expect(node.send(snapshot)).toMatchObject({ exitCode: 0 });
    }));

  it("is the member if its pod has the name in the kubelet's certificate, and the hostname has changed since", () =>
    onNode((node) => {
      renamePod(node, 'etcd-former');
      const request = 'req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /O=system:nodes/CN=system:node:former';
      node.write(
        '/var/lib/kubelet/pki/kubelet-client-current.pem',
        execFileSync('openssl', request.split(' '), { stdio: 'pipe' }),
      );
      expect(node.send(snapshot)).toMatchObject({ exitCode: 0 });
    }));

  it('that has --wal-dir gets no snapshot unpacked', () =>
    onNode((node) => {
      const { sha256 } = JSON.parse(node.run(snapshot));
      node.write(`${MANIFESTS}/etcd.yaml`, ' - --wal-dir=/mnt/wal\n image: etcd:old\n');
      expect(node.send(unpackSnapshot(sha256))).toMatchObject({
        exitCode: 1,
        stderr: expect.stringContaining('--wal-dir'),
      });
    }));

  it.each([
    `0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${HASH}.slice/cri-containerd-1f.scope`,
    `0::/kubepods.slice/kubepods-pod${HASH}.slice/crio-1f.scope/container`,
    `0::/kubepods/burstable/pod${HASH}/1f`,
    `4:memory:/kubepods/burstable/pod${HASH}/1f\n0::/`,
  ])('is found in the cgroup %j', (cgroup) =>
    onNode((node) => {
      node.write(`${ETCD}/cgroup`, `${cgroup}\n`);
      expect(node.send(snapshot)).toMatchObject({ exitCode: 0 });
    }),
  );
});

it.runIf(IS_LINUX)(
  "a worker is upgraded and reset although a manifest of its own has a control-plane component's file name",
  () =>
    onNode((node) => {
      expect(node.send(RESET).stderr).toContain('runs etcd, so it is no worker');
      for (const path of ['/proc', '/var/log/pods', MANIFESTS]) node.delete(path);
      node.write(`${MANIFESTS}/kube-apiserver.yaml`, 'metadata: { name: haproxy }\n');
      node.run(upgradeKubelet);
      expect(node.read('/usr/bin/kubelet')).toBe('new kubelet\n');
      node.write(
        '/usr/bin/kubeadm',
        `#!${node.resolve('/bin/bash')}\necho "$*" > ${node.resolve('/run/kubeadm-was-told')}\n`,
      );
      node.run(RESET);
      expect(node.read('/run/kubeadm-was-told')).toBe('reset --force\n');
    }),
);
