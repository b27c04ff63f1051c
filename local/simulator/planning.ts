/** The operations by which a plan asks a node. A simulated node has no hand edit, no patch and no certificate. */
import { byComponent } from '../../lambdas/model/components.ts';
import { objectionOf } from './external-etcd.ts';
import { refusalOf } from './images.ts';
import { addonImages, KUBELET_CONFIGURATION, readConfigFile, renderManifests } from './kubeadm.ts';
import type { Operations } from './operation.ts';
import { ALPHA_GATE } from './program.ts';
import { offeredIn } from './shape.ts';

const DISK = {
  folder: '/var/lib',
  device: 1,
  blocks: 10_000_000,
  blockBytes: 4096,
  inodes: 1_000_000,
  allInodes: 2_000_000,
};

/** A simulated program knows every flag but these. */
const UNKNOWN_FLAG = /^--(cloud-provider|no-such-flag)=/;

const rejectionsIn = (words: string) =>
  Object.fromEntries(
    Buffer.from(words, 'base64')
      .toString()
      .split('\0')
      .flatMap((word, index) => (UNKNOWN_FLAG.test(word) ? [[index, `unknown flag: ${word.split('=')[0]}`]] : [])),
  );

export const planningOperations = {
  inspect: async (_, node) => ({
    manifests: byComponent((component) => node.pods.get(component)?.text ?? null),
    healthy: byComponent((component) => node.isHealthy(component)),

    hostNames: '',
    isAdminForbidden: false,
    missingRestorer: '',
    criSocket: 'unix:///run/containerd/containerd.sock',
  }),
  examine: async (_, node) => ({
    missingTools: '',
    registersAs: node.name,
    prunableBytes: 0,
    cgroupV2: true,
    hasPatches: false,
    packaged: false,
    clock: Math.floor(node.clockSeconds),
    disks: {
      backups: node.hasFullDisk ? { ...DISK, blocks: 0 } : DISK,
      images: DISK,
      etcd: node.isControlPlane ? DISK : null,
    },
    units: {
      '/etc/systemd/system/kubelet.service': 'ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml\n',
    },
    environments: {},
    liveConfig: node.kubeletConfiguration,
    generatedConfig: KUBELET_CONFIGURATION,
  }),

  'read-certificates': async () => ({ credentials: byComponent(() => ({})), apiServerCertificate: '' }),
  'read-deprecations': async (_, node) => ({
    answered: node.isHealthy('kube-apiserver'),
    series: '',
    alphaGates: ALPHA_GATE,
  }),
  'find-files': async () => ({}),
  'find-release': async ({ shape }, _, { MINOR }) => ({
    offered: offeredIn(shape)
      .filter((each) => each.startsWith(`${MINOR}.`))
      .join('\n'),
  }),
  async 'probe-image'({ shape }, node, { IMAGES, WORDS }) {
    const unavailable = node.has(IMAGES) ? undefined : refusalOf(shape, IMAGES);
    if (unavailable) return { unavailable, wantsCredentials: shape.privateRegistry ?? false };
    return { pulled: false, rejections: rejectionsIn(WORDS), admissionPlugins: '' };
  },
  'probe-kubelet': async (_, __, { WORDS }) => ({ rejections: rejectionsIn(WORDS) }),

  async render({ clock, shape }, node, { RUN, CONFIG, VERSION, ASIDE }) {
    await clock.after(ASIDE ? 1 : 3);
    if (!offeredIn(shape).includes(VERSION) && !(ASIDE && node.kubelet === VERSION))
      throw new Error(`The source of binaries has no kubeadm ${VERSION}.`);
    const config = readConfigFile(CONFIG);
    if (!ASIDE) node.staging.set(RUN, config);
    const manifests = renderManifests(config);
    return {
      manifests: byComponent((each) => (each === 'etcd' && !config.etcd ? null : manifests[each].text)),
      images: Object.values(addonImages(VERSION)).join('\n'),
      etcdObjection: objectionOf(shape, VERSION),
    };
  },
} satisfies Partial<Operations>;
