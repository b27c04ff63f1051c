import { FROM, REGISTRY, TO } from '../layout.ts';
import { shell } from '../probes/cluster.ts';
import { repositoryOf } from '../supplies/packages.ts';

/** Has apt take over a node's kubeadm, kubelet and kubectl, and hold the first two. */
export async function installWithApt(node: string) {
  await Promise.all([repositoryOf(FROM), repositoryOf(TO)]);
  await shell(
    node,
    `rm -f /etc/apt/sources.list /etc/apt/apt.conf.d/*prox*; mkdir -p /var/lib/dpkg/{info,updates} /var/lib/apt/lists/partial /var/cache/apt/archives/partial; touch /var/lib/dpkg/status
    echo 'deb [trusted=yes] http://${REGISTRY}/core:/stable:/v1.33/deb/ /' > /etc/apt/sources.list.d/kubernetes.list
    apt-get update && apt-get install -y kubeadm kubelet kubectl && apt-mark hold kubeadm kubelet`,
  );
}
