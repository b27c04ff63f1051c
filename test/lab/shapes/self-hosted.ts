import { vi } from 'vitest';
import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { kubectl } from '../commands.ts';
import { API_ENDPOINT, FROM } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { controlPlaneNames, shell } from '../probes/cluster.ts';
import { manifestOf, SYSTEM } from '../probes/staging.ts';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

const create = (object: object) => kubectl(['create', SYSTEM, '--filename=-'], JSON.stringify(object));

/** Returns the volume's source. Each file is under its path from the folder. */
async function secretOf(name: string, folder: string, files: string[]) {
  const keyOf = (file: string) => file.replaceAll('/', '-');
  const data = Object.fromEntries(
    await Promise.all(files.map(async (file) => [keyOf(file), await shell('cp1', `base64 -w0 ${folder}/${file}`)])),
  );
  await create({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, data });
  return { projected: { sources: [{ secret: { name, items: files.map((path) => ({ key: keyOf(path), path })) } }] } };
}

/** The pod as kubeadm's own pivot made it, with no help from replank's code. */
export async function pivotedDaemonSet(component: string, certificates?: object) {
  const { address } = machine('cp1');
  const text = JSON.stringify((await manifestOf('cp1', component)).spec);
  const spec = JSON.parse(
    text
      .replace(`--advertise-address=${address}`, '--advertise-address=$(HOST_IP)')
      .replaceAll(`"host":"${address}",`, ''),
  );
  const [container] = spec.containers;
  if (component === 'kube-apiserver')
    container.env = [{ name: 'HOST_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } }];
  for (const volume of certificates ? spec.volumes : []) {
    if (volume.name === 'k8s-certs') Object.assign(volume, certificates, { hostPath: undefined });
    if (volume.name !== 'kubeconfig') continue;
    const file = `${component.replace('kube-', '')}.conf`;
    Object.assign(volume, await secretOf(file, '/etc/kubernetes', [file]), { hostPath: undefined });
    container.volumeMounts.find(({ name }: { name: string }) => name === 'kubeconfig').mountPath =
      '/etc/kubernetes/kubeconfig';
    container.command = container.command.map((word: string) => word.replace(`/${file}`, `/kubeconfig/${file}`));
  }
  const labels = { 'k8s-app': `self-hosted-${component}` };
  const placing = {
    nodeSelector: { [CONTROL_PLANE]: '' },
    tolerations: [{ key: CONTROL_PLANE, effect: 'NoSchedule' }],
    dnsPolicy: 'ClusterFirstWithHostNet',
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: labels['k8s-app'], labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { ...spec, ...placing } } },
  };
}

/** The first node's files are to serve every node, so its certificate names them all and its kubeconfigs name none. */
const makeShareable = (addresses: string[]) =>
  shell(
    'cp1',
    `cd /etc/kubernetes && rm pki/apiserver.{crt,key} && kubeadm init phase certs apiserver --kubernetes-version=${FROM} \\
      --apiserver-advertise-address=${addresses[0]} --apiserver-cert-extra-sans=${addresses} --control-plane-endpoint=${API_ENDPOINT} &&
    sed -i 's|server: .*|server: https://${API_ENDPOINT}|' scheduler.conf controller-manager.conf`,
  );

/** Makes the lab's control plane self-hosted. What goes into Secrets is deleted from the nodes. */
export async function selfHost(inSecrets: boolean) {
  const nodes = controlPlaneNames();
  if (inSecrets && nodes.length > 1) await makeShareable(nodes.map((name) => machine(name).address));
  const files = (await shell('cp1', 'cd /etc/kubernetes/pki && ls *.* etcd/ca.crt')).split('\n');
  const certificates = inSecrets ? await secretOf('k8s-certs', '/etc/kubernetes/pki', files) : undefined;
  for (const component of KUBERNETES_COMPONENTS) await create(await pivotedDaemonSet(component, certificates));
  const eventually = (node: string, script: string) =>
    vi.waitFor(() => shell(node, script), { timeout: 240_000, interval: 1000 });
  // A kubelet goes on restarting a pod that it has once tried, with or without the API.
  for (const node of nodes)
    await eventually(
      node,
      KUBERNETES_COMPONENTS.map((each) => `ls /var/log/pods/*self-hosted-${each}*/*/*.log`).join(' && '),
    );
  await Promise.all(
    nodes.map(async (node) => {
      await shell(
        node,
        `cd /etc/kubernetes && old=$(pgrep -o -x kube-apiserver) && rm manifests/kube-*.yaml && sleep 2 && kill -KILL $old || true`,
      );
      if (inSecrets)
        await shell(
          node,
          'cd /etc/kubernetes && rm pki/{apiserver*,sa.*,front-proxy-client.*} scheduler.conf controller-manager.conf',
        );
      await eventually(node, 'curl -skf https://127.0.0.1:6443/readyz && systemctl restart kubelet');
    }),
  );
  for (const component of KUBERNETES_COMPONENTS)
    await kubectl(['rollout', 'status', SYSTEM, `daemonset/self-hosted-${component}`, '--timeout=240s']);
}
