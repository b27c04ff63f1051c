import { createHash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { DATA_DIR, MANIFESTS, PKI, VERSION } from './commands.ts';

export const STUBS = fileURLToPath(new URL('./stubs', import.meta.url));
export const DATABASE = `${DATA_DIR}/member/snap/db`;
export const manifest = (component: string, release: 'old' | 'new') => ` image: ${component}:${release}\n`;

const CREDENTIALS = [
  ...['etcd/server', 'apiserver', 'ca', 'etcd/ca', 'front-proxy-client'].flatMap((name) => [
    `${PKI}/${name}.crt`,
    `${PKI}/${name}.key`,
  ]),
  ...['admin', 'controller-manager', 'scheduler', 'kubelet'].map((name) => `/etc/kubernetes/${name}.conf`),
];

const OBJECTS = [
  'kube-system:configmap:kubeadm-config',
  'kube-system:configmap:kubelet-config',
  'kube-public:configmap:cluster-info',
  'kube-system:configmap:kube-proxy',
  'kube-system:daemonset:kube-proxy',
  'kube-system:configmap:coredns',
  'kube-system:deployment:coredns',
];

/** A stub sets its own variables, because the scripts give some programs an empty environment. */
export const programOf = (root: string, stub: string) =>
  `#!${root}/bin/bash\nROOT=${root} VERSION=${VERSION}\n. '${STUBS}/${stub}.sh'\n`;

function release(root: string) {
  const binaries = {
    kubeadm: programOf(root, 'kubeadm'),
    kubectl: programOf(root, 'kubectl'),
    kubelet: 'new kubelet\n',
  };
  return Object.entries(binaries).flatMap(([name, text]) => [
    [`/outside/web/releases.test/${VERSION}/${name}`, text],
    [`/outside/web/releases.test/${VERSION}/${name}.sha256`, createHash('sha256').update(text).digest('hex')],
  ]);
}

/** A control-plane node before a run. /outside holds what the node reaches over the network. */
export const initialFiles = (root: string): Record<string, string> =>
  Object.fromEntries([
    ...COMPONENTS.map((component) => [`${MANIFESTS}/${component}.yaml`, manifest(component, 'old')]),
    ...CREDENTIALS.map((path) => [path, 'original\n']),
    ...['kubeadm', 'kubectl', 'kubelet'].map((name) => [`/usr/bin/${name}`, `old ${name}\n`]),
    ['/var/lib/kubelet/config.yaml', 'old\n'],
    ['/var/lib/kubelet/kubeadm-flags.env', 'old\n'],
    ['/run/running-kubelet', 'old kubelet\nold\n'],
    [DATABASE, 'first writes\n'],
    ...OBJECTS.map((name) => [`/outside/objects/${name}`, `# ${name}\ndata: old\n`]),
    ...release(root),
  ]);
