import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { down } from '../down.ts';
import { clearFaults, collectImage, serveBroken } from '../faults.ts';
import { FROM, REGISTRY, TO } from '../layout.ts';
import { startWriter } from '../probes/clients.ts';
import {
  allAt,
  controlPlaneNames,
  get,
  manifestDigests,
  nodeStates,
  runningVersions,
  shell,
} from '../probes/cluster.ts';
import { apply, blockersOf, plan, untilPlannable } from '../probes/replank.ts';
import { SYSTEM, withShell } from '../probes/staging.ts';
import { selfHost } from '../shapes/self-hosted.ts';
import { BROKEN_IMAGE_SAYS } from '../supplies/images.ts';
import { up } from '../up.ts';

const templates = async () =>
  Promise.all(
    KUBERNETES_COMPONENTS.map(async (each) => (await get(SYSTEM, `daemonset/self-hosted-${each}`)).spec.template),
  );

afterEach(clearFaults);
afterAll(down);

describe.each([
  { controlPlanes: 1, certificates: 'in Secrets' },
  { controlPlanes: 3, certificates: 'on the host' },
  { controlPlanes: 1, certificates: 'on the host' },
  { controlPlanes: 3, certificates: 'in Secrets' },
])('$controlPlanes self-hosted, with certificates $certificates', ({ controlPlanes, certificates }) => {
  let etcd: Awaited<ReturnType<typeof up>>;

  beforeAll(async () => {
    etcd = await up({ controlPlanes, workers: 0 });
    await selfHost(certificates === 'in Secrets');
  });

  test('a static pod beside its DaemonSet is a blocker', async () => {
    const file = '/etc/kubernetes/manifests/kube-scheduler.yaml';
    await withShell('cp1', `echo '# left behind' > ${file}`, `rm ${file}`);
    expect(blockersOf(await plan())).toMatchObject([
      { code: 'control-plane-mixed', message: expect.stringContaining(`${file} on cp1`) },
    ]);
  });

  test('a broken API server image is rolled back', async () => {
    const before = { templates: await templates(), manifests: await manifestDigests() };
    for (const node of controlPlaneNames()) serveBroken(node, `kube-apiserver:${TO}`);
    const stopWriter = await startWriter();
    const run = await apply();
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back' });
    expect(run.message).toContain(BROKEN_IMAGE_SAYS);
    expect({ templates: await templates(), manifests: await manifestDigests() }).toEqual(before);
    expect((await stopWriter()).lost).toEqual([]);
    for (const node of controlPlaneNames()) {
      expect(await runningVersions(node)).toEqual(allAt(FROM, etcd.olderEtcd));
      await collectImage(node, `${REGISTRY}/kube-apiserver:${TO}`);
    }
  });

  test('it is upgraded, and stays self-hosted', async () => {
    await untilPlannable();
    const stopWriter = await startWriter();
    const run = await apply();
    const { acknowledged, lost } = await stopWriter();
    expect({ ...run, lost }).toMatchObject({ exitCode: 0, state: 'succeeded', lost: [] });
    console.log(`${acknowledged.length} writes were acknowledged`);
    for (const node of controlPlaneNames()) {
      expect(await runningVersions(node)).toEqual(allAt(TO, etcd.newerEtcd));
      expect(await shell(node, 'ls -A /etc/kubernetes/manifests | grep -v kubelet-keep')).toBe('etcd.yaml');
    }
    expect(JSON.stringify(await templates()).includes('"secret"')).toBe(certificates === 'in Secrets');
    expect(Object.values(await nodeStates())).toEqual(Array(controlPlanes).fill(TO));
    expect(await plan()).toMatchObject({ exitCode: 0, changes: [] });
  });
});
