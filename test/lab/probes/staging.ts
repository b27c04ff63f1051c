/** Ways to put a cluster in a state, for as long as a test lasts. */
import { onTestFinished, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { kubectl } from '../commands.ts';
import { kubeadmConfig, setKubeadmConfig, shell } from './cluster.ts';

export const SYSTEM = '--namespace=kube-system';

export async function withObjects(...objects: object[]) {
  const text = objects.map((each) => stringify(each)).join('---\n');
  await kubectl(['apply', '-f', '-'], text);
  onTestFinished(async () => void (await kubectl(['delete', '--ignore-not-found', '--now', '-f', '-'], text)));
}

export async function withShell(node: string, script: string, undo: string) {
  onTestFinished(async () => void (await shell(node, undo)));
  await shell(node, script);
}

export async function withKubeadmConfig(more: object) {
  const original = await kubeadmConfig();
  onTestFinished(async () => void (await setKubeadmConfig(stringify(original))));
  await setKubeadmConfig(stringify({ ...original, ...more }));
}

export const manifestOf = async (node: string, component: string) =>
  parse(await shell(node, `cat /etc/kubernetes/manifests/${component}.yaml`));

const HEALTH = {
  etcd: 'http://127.0.0.1:2381/readyz',
  'kube-apiserver': 'https://127.0.0.1:6443/readyz',
  'kube-controller-manager': 'https://127.0.0.1:10257/healthz',
  'kube-scheduler': 'https://127.0.0.1:10259/healthz',
};

/** Edits a manifest as a person would, for good, and waits until the component runs with it. */
export async function editManifest(
  node: string,
  component: keyof typeof HEALTH,
  edit: (spec: ReturnType<typeof parse>) => void,
) {
  const pod = await manifestOf(node, component);
  edit(pod.spec);
  const before = await shell(node, `pgrep -f '^${component} '`);
  await shell(
    node,
    `cat > /etc/kubernetes/draft && mv /etc/kubernetes/draft /etc/kubernetes/manifests/${component}.yaml`,
    stringify(pod, { version: '1.1' }),
  );
  const isBack = `[ "$(pgrep -f '^${component} ')" != ${before} ] && curl -skf ${HEALTH[component]} >/dev/null && echo yes || true`;
  await vi.waitUntil(() => shell(node, isBack), { timeout: 180_000, interval: 1000 });
  await shell(node, 'systemctl restart kubelet');
}
