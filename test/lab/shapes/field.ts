/** A cluster like one that has lived for three years. Its nodes were set up in three ways, which take turns. */
import { parse, stringify } from 'yaml';
import { kubectl } from '../commands.ts';
import { HUB, PROXY_PORT, REGISTRY } from '../layout.ts';

import { type Machine, reboot } from '../node/machine.ts';
import { get, shell } from '../probes/cluster.ts';
import { deployment, podOf } from '../probes/objects.ts';
import { filesOf } from '../supplies/debian.ts';
import { publishCoreDns, REAL_DNS } from '../supplies/images.ts';
import { installWithApt, installWithDnf } from './packaged.ts';

const SYSTEM = '--namespace=kube-system';
const INSTALLERS = ['apt', 'kubespray', 'dnf'] as const;
const installerOf = (index: number) => INSTALLERS[index % INSTALLERS.length];

export const OWN_KUBELET_CONFIG = '/etc/kubernetes/kubelet-config.yaml';
export const OWN_ZONE = 'corp.example:53 {\n    hosts {\n        192.0.2.7 billing.corp.example\n    }\n}\n';

/** What its kubeadm-config has beyond the defaults. */
export const FIELD_CONFIGURATION = {
  dns: { imageRepository: `${REGISTRY}/${REAL_DNS}` },
  apiServer: {
    extraArgs: [
      { name: 'audit-log-path', value: '/var/log/audit/api.log' },
      { name: 'profiling', value: 'false' },
    ],
    extraVolumes: [
      { name: 'audit', hostPath: '/var/log/audit', mountPath: '/var/log/audit', pathType: 'DirectoryOrCreate' },
    ],
  },
  scheduler: { extraArgs: [{ name: 'bind-address', value: '0.0.0.0' }] },
};

/** The kubelet adopts the cgroup driver of such a runtime. */
export const withContainerd2 = async () => ({
  programs: `${await filesOf('sid', 'containerd')}/usr/bin`,
  cgroupDriver: 'systemd' as const,
});

/** Returns what each node boots with. Those with packages have containerd 2. */
export async function gatherForField(versions: string[]) {
  for (const version of versions) await publishCoreDns(version);
  const containerd = await withContainerd2();
  const proxy = `http://${HUB}:${PROXY_PORT}`;
  const common = {
    '/etc/environment': `http_proxy=${proxy}\nhttps_proxy=${proxy}\nHTTPS_PROXY=${proxy}\nno_proxy=localhost\n`,
    // CoreDNS forwards to this, and would find a loop in a loopback address.
    '/etc/resolv.conf': `nameserver ${HUB}\n`,
  };
  return (index: number) =>
    installerOf(index) === 'kubespray'
      ? { files: common, hostname: `ip-${index}.EC2.internal` }
      : { files: common, ...containerd };
}

/** Its binaries are in /usr/local/bin, and it reads no file that kubeadm wrote but its kubeconfig. */
async function runKubeletAsKubesprayDoes(node: Machine) {
  const config = parse(await shell(node.name, 'cat /var/lib/kubelet/config.yaml'));
  const own = { ...config, healthzPort: 10348, podLogsDir: '/var/log/containers-by-pod' };
  await shell(node.name, `cat > ${OWN_KUBELET_CONFIG}`, stringify(own));
  await shell(
    node.name,
    `set -e; mv /usr/bin/kube{adm,let,ctl} /usr/local/bin; cat > /etc/kubernetes/kubelet.env
    sed -i -e '/^EnvironmentFile/d' -e '/^  /d' -e 's#^ExecStart=.*#EnvironmentFile=-/etc/kubernetes/kubelet.env\\nExecStart=/usr/local/bin/kubelet \\\\\\n\\t\\t$KUBELET_ADDRESS \\\\\\n\\t\\t$KUBELET_HOSTNAME \\\\\\n\\t\\t$KUBELET_ARGS#' /etc/systemd/system/kubelet.service`,
    `KUBELET_ADDRESS="--node-ip=${node.address}"
KUBELET_HOSTNAME="--hostname-override=${node.name}"
KUBELET_ARGS="--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
--config=${OWN_KUBELET_CONFIG} \\
--kubeconfig=/etc/kubernetes/kubelet.conf"
`,
  );
  // Only a new container logs to the new folder.
  await reboot(node);
  await shell(node.name, 'rm -r /var/log/pods');
}

/** Its name begins as that of a control-plane pod does. */
async function addStaticPod({ name, role }: Machine) {
  const pod = role === 'worker' ? 'kube-apiserver-proxy' : 'etcd-backup';
  const metadata = { name: pod, namespace: 'kube-system', labels: { tier: 'control-plane' } };
  const manifest = stringify({ apiVersion: 'v1', kind: 'Pod', ...podOf(pod), metadata });
  await shell(name, `mkdir -p /etc/kubernetes/manifests; cat > /etc/kubernetes/manifests/${pod}.yml`, manifest);
}

const HARDEN_MOUNTS = `set -e; mount -t tmpfs -o noexec,nosuid,nodev tmpfs /tmp
mount -o remount,bind,noexec,nosuid /var; mount -o remount,noexec /dev/shm`;

async function editKubeSystem() {
  const Corefile = (await get(SYSTEM, 'configmap/coredns')).data.Corefile + OWN_ZONE;
  await kubectl(['patch', SYSTEM, 'configmap/coredns', '--patch', JSON.stringify({ data: { Corefile } })]);
  await kubectl(['set', 'resources', SYSTEM, 'deployment/coredns', '--limits=memory=300Mi']);
  await kubectl(
    ['apply', SYSTEM, '-f', '-'],
    JSON.stringify(
      deployment('coredns-autoscaler', 1, { tolerations: [{ key: 'node-role.kubernetes.io/control-plane' }] }),
    ),
  );
}

/** Turns the nodes, which have joined, into those of the field. */
export async function age(nodes: Machine[]) {
  await editKubeSystem();
  for (const [index, node] of nodes.entries()) {
    const installer = installerOf(index);
    if (installer === 'kubespray') await runKubeletAsKubesprayDoes(node);
    else if (installer === 'dnf') await installWithDnf(node.name);
    else await installWithApt(node.name, node.role === 'worker' ? 'deb822' : 'line');
    await addStaticPod(node);
    if (installer !== 'dnf') await shell(node.name, HARDEN_MOUNTS);
  }
}
