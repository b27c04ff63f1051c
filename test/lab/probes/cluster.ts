import { readFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { Api } from '../../../lambdas/clients/kubernetes/api.ts';
import { kubectl } from '../commands.ts';
import { ADMIN_KUBECONFIG, HUB } from '../layout.ts';
import { machine, machines, onNode } from '../node/machine.ts';
import { tunnelTo } from './tunnel.ts';

export const shell = async (node: string, script: string, input?: string) =>
  String((await onNode(machine(node), ['bash', '-c', script], { input })).stdout);

/** As Run Command would, with no agent in between. */
export async function deliver(node: string, { script }: { script: string }) {
  const { exitCode, stdout, stderr } = await onNode(machine(node), ['sh'], { input: script, reject: false });
  return { exitCode, stdout: String(stdout), stderr: String(stderr) };
}

export const get = async (...args: string[]) => JSON.parse(await kubectl(['get', '--output=json', ...args]));

const KUBEADM_CONFIG = ['--namespace=kube-system', 'configmap/kubeadm-config'];
export const kubeadmConfig = async () => parse((await get(...KUBEADM_CONFIG)).data.ClusterConfiguration);
export const setKubeadmConfig = (ClusterConfiguration: string) =>
  kubectl(['patch', ...KUBEADM_CONFIG, '--patch', JSON.stringify({ data: { ClusterConfiguration } })]);

export const controlPlaneNames = () => machines().flatMap(({ name, role }) => (role === 'control-plane' ? [name] : []));

/** A kubeconfig that reaches the load balancer from outside the lab's network. */
export async function tunnelledKubeconfig(kubeconfigFile = ADMIN_KUBECONFIG) {
  const kubeconfig = parse(await readFile(kubeconfigFile, 'utf8'));
  const server = `https://127.0.0.1:${await tunnelTo(HUB, 6443)}`;
  Object.assign(kubeconfig.clusters[0].cluster, { server, 'tls-server-name': 'kubernetes' });
  return stringify(kubeconfig);
}

/** replank's own client, through the load balancer. */
export const connectApi = async (kubeconfigFile?: string) => new Api(await tunnelledKubeconfig(kubeconfigFile));

const onControlPlane = async (script: string) =>
  Object.fromEntries(await Promise.all(controlPlaneNames().map(async (name) => [name, await shell(name, script)])));

/** The digest of every file in each node's manifests folder, hidden ones included. */
export const manifestDigests = () => onControlPlane('find /etc/kubernetes/manifests -type f | sort | xargs sha256sum');

export const processIds = () => onControlPlane(`for name in ${COMPONENTS.join(' ')}; do pgrep -f "^$name "; done`);

const ETCD_FLAGS = '--cacert=ca.crt --cert=healthcheck-client.crt --key=healthcheck-client.key'.replaceAll(
  '=',
  '=/etc/kubernetes/pki/etcd/',
);

export const etcdctl = (node: string, args: string) =>
  shell(node, `nsenter -t "$(pgrep -f '^etcd ')" -m -r etcdctl ${ETCD_FLAGS} ${args}`);

export async function etcdStatus(node: string) {
  // Member ids are too long for a number.
  const text = (await etcdctl(node, 'endpoint status -w json')).replace(/:(\d{15,})/g, ':"$1"');
  const { header, leader, version, raftTerm } = JSON.parse(text)[0].Status;
  return { id: header.member_id, leads: leader === header.member_id, version, raftTerm };
}

export async function leadFrom(node: string) {
  const hex = BigInt((await etcdStatus(node)).id).toString(16);
  for (const name of controlPlaneNames()) {
    if (name !== node && (await etcdStatus(name)).leads) await etcdctl(name, `move-leader ${hex}`);
  }
}

/** What each component's own process says that it is, provided that it is healthy. Asked on the node, not of replank. */
export async function runningVersions(node: string) {
  const ask = (name: string, url: string) =>
    shell(node, `curl -skf ${url} >/dev/null && /proc/$(pgrep -f '^${name} ')/exe --version`).then(
      (text) => text.split(' ')[1],
    );
  await etcdctl(node, 'endpoint health');
  return {
    etcd: `${(await etcdStatus(node)).version}-0`,
    'kube-apiserver': await ask('kube-apiserver', 'https://127.0.0.1:6443/readyz'),
    'kube-controller-manager': await ask('kube-controller-manager', 'https://127.0.0.1:10257/healthz'),
    'kube-scheduler': await ask('kube-scheduler', 'https://127.0.0.1:10259/healthz'),
  };
}

export const allAt = (version: string, etcd: string) => ({
  ...Object.fromEntries(COMPONENTS.map((name) => [name, version])),
  etcd,
});

/** Each Node's kubelet version, with whatever is amiss after it. */
export async function nodeStates() {
  const states = [];
  for (const { metadata, spec, status } of (await get('nodes')).items) {
    const ready = status.conditions.find(({ type }: { type: string }) => type === 'Ready').status === 'True';
    const amiss = [ready ? '' : ' not Ready', spec.unschedulable ? ' cordoned' : ''].join('');
    states.push([metadata.name, status.nodeInfo.kubeletVersion + amiss]);
  }
  return Object.fromEntries(states);
}
