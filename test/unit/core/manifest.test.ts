import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { isSamePod, readManifest } from '../../../core/kubeadm/manifest.ts';

const ETCD = `apiVersion: v1
kind: Pod
metadata: { name: etcd, namespace: kube-system }
spec:
  hostNetwork: true
  containers:
    - name: etcd
      image: registry.k8s.io/etcd:3.5.21-0
      command: [etcd, --data-dir=/data, --client-cert-auth, --initial-cluster=cp1=https://cp1:2380]
      livenessProbe: { failureThreshold: 8, httpGet: { path: /livez, port: 2381 } }
      volumeMounts: [{ name: data, mountPath: /data }]
  volumes:
    - { name: data, hostPath: { path: /mnt/etcd } }
    - { name: token, projected: { defaultMode: 420 } }
`;

function sameAfter(from: string, to: string) {
  expect(ETCD).toContain(from);
  return isSamePod(readManifest(ETCD), readManifest(ETCD.replace(from, to)));
}

it("reads a manifest's image, its flags, and where on the node a mount is", () => {
  const { image, flags, hostPathOf } = readManifest(ETCD);
  expect(image).toBe('registry.k8s.io/etcd:3.5.21-0');
  expect(Object.fromEntries(flags)).toEqual({
    'data-dir': '/data',
    'client-cert-auth': 'true',
    'initial-cluster': 'cp1=https://cp1:2380',
  });
  expect([hostPathOf('/data'), hostPathOf('/elsewhere')]).toEqual(['/mnt/etcd', undefined]);
});

describe('two manifests', () => {
  it('describe one pod whatever their layout and order of keys, though their digests differ', () => {
    const reversed = JSON.stringify(parse(ETCD), (_, value) =>
      value.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value,
    );
    expect(isSamePod(readManifest(ETCD), readManifest(reversed))).toBe(true);
    expect(readManifest(reversed).digest).not.toBe(readManifest(ETCD).digest);
  });

  it.each([
    ['a default of the pod', 'spec:\n', 'spec:\n  restartPolicy: Always\n  dnsPolicy: ClusterFirst\n'],
    ['a default of a probe', 'port: 2381 }', 'port: 2381, scheme: HTTP }, periodSeconds: 10'],
    ['a default of a mount', 'mountPath: /data', 'mountPath: /data, readOnly: false'],
    ['empty fields', 'metadata: {', 'status: {}\nmetadata: { creationTimestamp: null,'],
    ["YAML 1.1's yes", 'hostNetwork: true', 'hostNetwork: yes'],
    ["YAML 1.1's octal", 'defaultMode: 420', 'defaultMode: 0644'],
    ['the flags that etcd joined with', ':2380]', ':2380, --initial-cluster-state=existing]'],
    ['the members that etcd joined', 'cp1=https://cp1:2380', 'cp2=https://cp2:2380'],
  ])('describe one pod if they differ only in %s', (_, from, to) => {
    expect(sameAfter(from, to)).toBe(true);
  });

  it.each([
    ['the image', '3.5.21-0', '3.5.32-0'],
    ["a flag's value", '--data-dir=/data', '--data-dir=/other'],
    ['a flag whose name only begins like a joining one', ':2380]', ':2380, --initial-cluster-token=other]'],
    ["a probe's path", '/livez', '/readyz'],
    ['a value that gives way to the default', 'failureThreshold: 8', 'failureThreshold: 3'],
    ['a mount that turns read-only', 'mountPath: /data', 'mountPath: /data, readOnly: true'],
    ["a volume's place on the node", '/mnt/etcd', '/var/lib/etcd'],
  ])('describe two pods if they differ in %s', (_, from, to) => {
    expect(sameAfter(from, to)).toBe(false);
  });
});
