import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import {
  type ClusterConfiguration,
  configFileFor,
  readConfiguration,
  retarget,
  withoutAddons,
} from '../../../core/kubeadm/kubeadm-config.ts';

const EXTRA_ARGS = {
  v1beta3: '{ profiling: "no", audit-log-maxage: "030" }',
  v1beta4: '[{ name: profiling, value: "no" }, { name: audit-log-maxage, value: "030" }]',
};

const configMap = (api: keyof typeof EXTRA_ARGS, version = 'v1.33.4', etcdTag = '3.5.21-0') => `
apiVersion: kubeadm.k8s.io/${api}
kind: ClusterConfiguration
kubernetesVersion: ${version}
certificatesDir: /srv/pki
controlPlaneEndpoint: api.test:6443
apiServer: { extraArgs: ${EXTRA_ARGS[api]} }
dns: { imageRepository: mirror.test/coredns }
etcd: { local: { dataDir: /mnt/etcd, imageTag: ${etcdTag} } }
ofALaterRelease: { kept: true }
`;

const NODE = {
  name: 'ip-10-0-0-1.ec2.internal',
  advertiseAddress: '10.0.0.1',
  bindPort: 8443,
  criSocket: 'unix:///cri',
};

/** The file's documents as kubeadm reads them, by the rules of YAML 1.1. */
const asKubeadmReads = (configuration: ClusterConfiguration) =>
  parseAllDocuments(Buffer.from(configFileFor(NODE, configuration), 'base64').toString(), { version: '1.1' }).map(
    (document) => document.toJS(),
  );

describe.each(['v1beta3', 'v1beta4'] as const)('a %s configuration', (api) => {
  const live = readConfiguration(configMap(api));

  it("reaches kubeadm with the node's own identity, the new versions, and every other field as it was", () => {
    expect(asKubeadmReads(retarget(live, 'v1.34.3', '3.5.32-0'))).toEqual([
      {
        apiVersion: `kubeadm.k8s.io/${api}`,
        kind: 'InitConfiguration',
        nodeRegistration: { name: NODE.name, criSocket: NODE.criSocket },
        localAPIEndpoint: { advertiseAddress: '10.0.0.1', bindPort: 8443 },
        patches: { directory: 'patches' },
      },
      parse(configMap(api, 'v1.34.3', '3.5.32-0')),
    ]);
  });

  it('keeps its etcd tag unless another is asked for', () => {
    expect(asKubeadmReads(retarget(live, 'v1.34.3', undefined))[1]).toEqual(parse(configMap(api, 'v1.34.3')));
  });
});

it('leaves the etcd tag to kubeadm where nobody names one', () => {
  const bare = readConfiguration('{ apiVersion: kubeadm.k8s.io/v1beta4, kubernetesVersion: v1.33.4 }');
  expect(asKubeadmReads(retarget(bare, 'v1.34.3', undefined))[1].etcd).toEqual({ local: {} });
});

it('disables unused add-ons only in v1beta4, which has the fields for it', () => {
  const without = (api: keyof typeof EXTRA_ARGS) =>
    withoutAddons(readConfiguration(configMap(api)), { dns: false, proxy: true });
  expect(without('v1beta3')).toEqual(parse(configMap('v1beta3')));
  expect(without('v1beta4')).toMatchObject({
    dns: { imageRepository: 'mirror.test/coredns', disabled: false },
    proxy: { disabled: true },
  });
});

it('says what is wrong with a ConfigMap that is missing or incomplete', () => {
  expect(() => readConfiguration(undefined)).toThrow('no kubeadm-config ConfigMap, so kubeadm did not build it');
  expect(() => readConfiguration('apiVersion: kubeadm.k8s.io/v1beta4')).toThrow(/malformed: kubernetesVersion/);
});
