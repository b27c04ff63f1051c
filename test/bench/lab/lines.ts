/** Where the clock starts and stops. Each is read from the cluster, in the same way for both sides. */
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { FROM, STATE, TO } from '../../lab/layout.ts';
import { type Machine, machines, onNode } from '../../lab/node/machine.ts';
import { connect } from './api.ts';

const SYSTEM = '/api/v1/namespaces/kube-system';

async function until<T>(look: () => Promise<T | false | undefined>) {
  for (;;) {
    const seen = await look().catch(() => undefined);
    if (seen) return seen;
    await sleep(200);
  }
}

/** Every mirror pod is Ready with the target's image, and kubeadm-config names the target. */
export function upgraded() {
  const ask = connect();
  return until(async () => {
    const { ClusterConfiguration } = JSON.parse(await ask(`${SYSTEM}/configmaps/kubeadm-config`)).data;
    if (!ClusterConfiguration.includes(`kubernetesVersion: ${TO}`)) return false;

    const etcdTag = /imageTag: (\S+)/.exec(ClusterConfiguration)?.[1];
    const { items } = JSON.parse(await ask(`${SYSTEM}/pods?labelSelector=tier%3Dcontrol-plane`));
    const done = items.filter(
      ({ metadata, spec, status }) =>
        spec.containers[0].image.endsWith(`:${metadata.labels.component === 'etcd' ? etcdTag : TO}`) &&
        status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'),
    );
    return done.length === machines().length * COMPONENTS.length;
  });
}

const firstNodeWhoseManifest = (holds: (text: string) => boolean) =>
  until(async () => {
    for (const node of machines()) {
      const file = `${STATE}/nodes/${node.name}/root/etc/kubernetes/manifests/kube-apiserver.yaml`;
      if (holds(await readFile(file, 'utf8').catch(() => ''))) return node;
    }
    return undefined;
  });

/** The first node to lose the old API server's manifest, and the first to get the new one's. */
export const stopped = () => firstNodeWhoseManifest((text) => !text.includes(`kube-apiserver:${FROM}`));
export const swapped = () => firstNodeWhoseManifest((text) => text.includes(`kube-apiserver:${TO}`));

const AWAIT_RECOVERY = `
  ask() { curl --silent --fail --insecure --max-time 2 "https://127.0.0.1:6443/$1"; }
  while ask readyz; do sleep 0.2; done
  until ask readyz && [[ $(ask version) == *'"${FROM}"'* ]]; do sleep 0.2; done`;

/** The node's old API server, having stopped, is ready again. It is asked on the node, where nothing is forwarded. */
export const recovered = (node: Machine) => onNode(node, ['bash', '-c', AWAIT_RECOVERY]);

/** The node answers at its own address. While it forwards, the answer has a certificate for another address. */
export function answersItself({ address }: Machine) {
  const ask = connect(`${address}:6443`);
  return until(() => ask('/readyz'));
}
