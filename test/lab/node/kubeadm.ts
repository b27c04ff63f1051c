import { readFile, writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { ADMIN_KUBECONFIG, API_ENDPOINT, CLUSTER, HUB, REGION, REGISTRY, STATE } from '../layout.ts';
import { type Machine, onNode } from './machine.ts';

const KUBEADM_API = 'kubeadm.k8s.io/v1beta4';
const SHARED_KEYS = `${STATE}/shared-keys.tar`;
// Good for the lab's network alone, which nothing else can reach.
const TOKEN = 'replab.0123456789abcdef';

/** Patches that a node is built with, and that replank does not know of. */
export const FIRST_PATCHES = '/etc/first-patches';

const registration = (node: Machine) => ({
  name: node.name,
  // A container shows the host's kernel, swap and processors.
  ignorePreflightErrors: ['SystemVerification', 'Swap', 'NumCPU'],
  kubeletExtraArgs: [
    { name: 'node-ip', value: node.address },
    { name: 'provider-id', value: `aws:///${REGION}a/${node.instanceId}` },
  ],
});

const kubeadm = (node: Machine, verb: string, documents: object[], ...flags: string[]) =>
  onNode(
    node,
    [
      'sh',
      '-c',
      `mkdir -p ${FIRST_PATCHES} && cat > /etc/kubeadm.yaml && kubeadm "$@"`,
      'sh',
      verb,
      '--config=/etc/kubeadm.yaml',
      ...flags,
    ],
    {
      input: documents.map((document) => stringify(document, { version: '1.1' })).join('---\n'),
    },
  );

export async function init(node: Machine, configuration: object, endpoint = API_ENDPOINT) {
  await kubeadm(node, 'init', [
    {
      apiVersion: KUBEADM_API,
      kind: 'InitConfiguration',
      bootstrapTokens: [{ token: TOKEN, ttl: '0s' }],
      nodeRegistration: registration(node),
      patches: { directory: FIRST_PATCHES },
      localAPIEndpoint: { advertiseAddress: node.address },
    },
    {
      apiVersion: KUBEADM_API,
      kind: 'ClusterConfiguration',
      clusterName: CLUSTER,
      kubernetesVersion: node.version,
      controlPlaneEndpoint: endpoint,
      apiServer: endpoint === API_ENDPOINT ? undefined : { certSANs: [HUB] },
      imageRepository: REGISTRY,
      ...configuration,
    },
    {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      cgroupDriver: 'cgroupfs',
      failSwapOn: false,
      oomScoreAdj: 0,
      featureGates: { KubeletInUserNamespace: true },
      evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
      imageGCHighThresholdPercent: 100,
    },
    {
      apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
      kind: 'KubeProxyConfiguration',
      oomScoreAdj: 0,
      // The table's size is a setting of the host.
      conntrack: { maxPerCore: 0, min: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
    },
  ]);
  await writeFile(
    ADMIN_KUBECONFIG,
    String((await onNode(node, ['cat', '/etc/kubernetes/admin.conf'])).stdout).replace(endpoint, API_ENDPOINT),
  );
  const pack = 'cd /etc/kubernetes/pki && tar -c --ignore-failed-read ca.* sa.* front-proxy-ca.* etcd/ca.*';
  await onNode(node, ['sh', '-c', pack], { stdout: { file: SHARED_KEYS } });
}

/** What the user data of a node that replank joins would do. */
export async function prepare(node: Machine, script = '') {
  const write = `mkdir -p /etc/kubernetes && cat > /etc/kubernetes/node-registration.yaml\n${script}`;
  await onNode(node, ['bash', '-ec', write], { input: stringify(registration(node)) });
}

/** What the user data of a node that joins by itself would do. */
export async function join(node: Machine) {
  const controlPlane =
    node.role === 'control-plane' ? { localAPIEndpoint: { advertiseAddress: node.address } } : undefined;
  if (controlPlane) {
    const unpack = 'mkdir -p /etc/kubernetes/pki && tar -C /etc/kubernetes/pki -x';
    await onNode(node, ['sh', '-c', unpack], { input: await readFile(SHARED_KEYS) });
  }
  await kubeadm(node, 'join', [
    {
      apiVersion: KUBEADM_API,
      kind: 'JoinConfiguration',
      discovery: { bootstrapToken: { apiServerEndpoint: API_ENDPOINT, token: TOKEN, unsafeSkipCAVerification: true } },
      nodeRegistration: registration(node),
      patches: { directory: FIRST_PATCHES },
      controlPlane,
    },
  ]);
}
