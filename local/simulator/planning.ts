/** The operations that gather facts for a plan. A simulated node has no patches, and no hand edits in its manifests. */
import { byComponent, type Component } from '../../core/kubeadm/components.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { tagOf } from '../../core/policy/version.ts';
import { externalEtcdError } from './external-etcd.ts';
import { pullError } from './images.ts';
import { addonImages, KUBELET_CONFIGURATION, readConfigFile, renderManifests } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import type { Operations } from './operation.ts';
import { ALPHA_GATE } from './program.ts';
import { argumentError, kubeadmError, kubeadmFlagsOf, missingRestorerOf } from './releases.ts';
import { offeredIn } from './shape.ts';

const DISK = {
  folder: '/var/lib',
  device: 1,
  blocks: 10_000_000,
  blockBytes: 4096,
  inodes: 1_000_000,
  allInodes: 2_000_000,
};

const KUBEADM_FLAGS = '/var/lib/kubelet/kubeadm-flags.env';

const rejectionsIn = (program: string, version: string, words: string) =>
  Object.fromEntries(
    Buffer.from(words, 'base64')
      .toString()
      .split('\0')
      .flatMap((word, index) => {
        const rejection = argumentError(program, version, word);
        return rejection ? [[index, rejection]] : [];
      }),
  );

const YEAR_MS = 365 * 86_400_000;

function credentialOf({ certificatesIssuedAt }: Machine, component: Component) {
  const expiresAt = new Date(certificatesIssuedAt[component] + YEAR_MS).toISOString();
  const authority = { file: '/etc/kubernetes/pki/ca.crt', expiresAt: '2099-01-01T00:00:00Z', hasKey: true };
  return { file: `/etc/kubernetes/pki/${component}.crt`, expiresAt, authority };
}

/** The KubeletConfiguration is the third document of kubeadm's configuration file. */
const kubeletConfigurationIn = (file: string) => atob(file).split(/^---\n/m)[2] ?? KUBELET_CONFIGURATION;

export const planningOperations = {
  inspect: async ({ shape }, node) => ({
    manifests: byComponent((component) => node.pods.get(component)?.text ?? null),
    healthy: byComponent((component) => node.isHealthy(component)),
    hostNames: shape.endpointInHostsFile ? 'api.example' : '',
    isAdminForbidden: false,
    missingRestorer: missingRestorerOf(node.versionOf('etcd') ?? ''),
    criSocket: 'unix:///run/containerd/containerd.sock',
  }),
  examine: async ({ shape }, node, { CONFIG }) => ({
    missingTools: '',
    registersAs: node.name,
    prunableBytes: 0,
    cgroupV2: !shape.cgroupV1,
    hasPatches: false,
    packaged: false,
    clock: Math.floor(node.clockSeconds),
    disks: {
      backups: node.hasFullDisk ? { ...DISK, blocks: 0 } : DISK,
      images: DISK,
      etcd: node.isControlPlane ? DISK : null,
    },
    units: {
      '/etc/systemd/system/kubelet.service': `EnvironmentFile=-${KUBEADM_FLAGS}\nExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS\n`,
    },
    environments: { [KUBEADM_FLAGS]: kubeadmFlagsOf(node.kubelet) },
    liveConfig: node.kubeletConfiguration,
    generatedConfig: kubeletConfigurationIn(CONFIG),
  }),

  'read-certificates': async (_, node) => ({
    credentials: byComponent((component) =>
      node.programOf(component) ? { [component]: credentialOf(node, component) } : {},
    ),
    apiServerCertificate: '',
  }),
  'read-deprecations': async (_, node) => ({
    answered: node.isHealthy('kube-apiserver'),
    series: '',
    alphaGates: ALPHA_GATE,
  }),
  async 'find-files'(_, node, { WORDS }) {
    const backups = atob(WORDS)
      .split('\0')
      .filter((path) => path.startsWith('/var/lib/replank/backups/'));
    const exists = (path: string) =>
      node.backups.has(path.replace(/\/manifests(\/.*)\.yaml$/, '$1')) ||
      node.kubeletBackups.has(path.replace(/\/kubelet$/, ''));
    return Object.fromEntries(backups.map((path) => [path, exists(path) ? 'exists' : '']));
  },
  'find-release': async ({ shape }, _, { MINOR }) => ({
    offered: offeredIn(shape)
      .filter((each) => each.startsWith(`${MINOR}.`))
      .join('\n'),
  }),
  async 'probe-image'({ shape }, node, { COMPONENTS, IMAGES, WORDS }) {
    const unavailable = node.has(IMAGES) ? undefined : pullError(shape, IMAGES);
    if (unavailable) return { unavailable, wantsCredentials: shape.privateRegistry ?? false };
    // Only containerd has a ctr to run the image with.
    if (node.runtime !== 'containerd') return { pulled: false, rejections: null, admissionPlugins: '' };
    return {
      pulled: false,
      rejections: rejectionsIn(COMPONENTS, tagOf(IMAGES), WORDS),
      admissionPlugins: '',
      missingRestorer: COMPONENTS === 'etcd' ? missingRestorerOf(tagOf(IMAGES)) : '',
    };
  },
  'probe-kubelet': async (_, __, { VERSION, WORDS }) => ({ rejections: rejectionsIn('kubelet', VERSION, WORDS) }),

  async render({ clock, shape }, node, { RUN, CONFIG, VERSION, ASIDE, INSTALLED }) {
    await clock.after(ASIDE ? 1 : 3);
    if (!offeredIn(shape).includes(VERSION) && !((ASIDE || INSTALLED) && node.kubelet === VERSION))
      throw new Error(`The source of binaries has no kubeadm ${VERSION}.`);
    const config = readConfigFile(CONFIG);
    const { apiVersion, featureGates } = readConfiguration(config.text);
    const refusal = kubeadmError(VERSION, apiVersion, Object.keys(featureGates ?? {}));
    if (refusal) throw new Error(`kubeadm failed: ${refusal}`);
    if (!ASIDE) node.staging.set(RUN, config);
    const manifests = renderManifests(config);
    return {
      manifests: byComponent((each) => (each === 'etcd' && !config.etcd ? null : manifests[each].text)),
      images: Object.values(addonImages(VERSION)).join('\n'),
      etcdObjection: externalEtcdError(shape, VERSION),
    };
  },
} satisfies Partial<Operations>;
