/**
 * The node scripts on cgroup v2, with the systemd driver and containerd 2, as most users' nodes have them. Under qemu a node is
 * too slow for the time limits of a whole run, so the scripts are sent one at a time.
 */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import { configFileFor, retarget } from '../../../core/kubeadm/kubeadm-config.ts';
import { operator } from '../../contract/subject.ts';
import { down } from '../down.ts';
import { serveBroken } from '../faults.ts';
import { FROM, TO } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { deliver, get, kubeadmConfig, shell } from '../probes/cluster.ts';
import { SYSTEM } from '../probes/staging.ts';
import { BINARIES } from '../registration.ts';
import { etcdOf } from '../supplies/debian.ts';
import { BROKEN_IMAGE_SAYS } from '../supplies/images.ts';
import { up } from '../up.ts';

const PKI = '/etc/kubernetes/pki';
const SLOWLY = { timeout: 480_000, interval: 5000 };
const run = operator({ deliver, binaries: BINARIES });
const see = async (component: Component) =>
  (await run('cp1', 'witness', { COMPONENTS: component, WATCH_SECONDS: '1' }))[component];
const swap = (UPGRADE: string, RESTORE = '') => run('cp1', 'swap', { PKI, UPGRADE, RESTORE });
const untilRunning = (component: Component, version: string) =>
  expect.poll(() => see(component), SLOWLY).toMatchObject({ healthy: true, version: expect.stringContaining(version) });

beforeAll(async () => {
  await up({ shape: 'guest' });
  const facts = { name: 'cp1', advertiseAddress: machine('cp1').address, bindPort: 6443 };
  const CONFIG = configFileFor(facts, retarget(await kubeadmConfig(), TO, (await etcdOf('sid')).tag));
  await run('cp1', 'render', { SOURCE: BINARIES, VERSION: TO, CONFIG, PATCHES: '/etc/kubernetes/patches' });
});
afterAll(down);

test("each component is found in systemd's slices, under the hash of its mirror pod", async () => {
  expect(await shell('cp1', 'cat /proc/$(pgrep -x etcd)/cgroup')).toMatch(
    /^0::\/kubepods\.slice\/\S+\.slice\/\S+\.scope$/,
  );
  for (const component of COMPONENTS) {
    const { annotations } = (await get(SYSTEM, `pod/${component}-cp1`)).metadata;
    await expect
      .poll(() => see(component), SLOWLY)
      .toMatchObject({ healthy: true, hash: annotations['kubernetes.io/config.hash'] });
  }
});

test("a snapshot is taken with the programs of etcd's container", async () => {
  expect((await run('cp1', 'snapshot', {})).bytes).toBeGreaterThan(500_000);
});

test('a component that keeps exiting is seen to, and goes back to its old hash', async () => {
  const { hash } = (await see('kube-scheduler')) ?? {};
  serveBroken('cp1', `kube-scheduler:${TO}`);
  await swap('kube-scheduler');
  await expect
    .poll(() => see('kube-scheduler'), SLOWLY)
    .toMatchObject({ crashing: true, log: expect.stringContaining(BROKEN_IMAGE_SAYS) });
  await swap('', 'kube-scheduler');
  await untilRunning('kube-scheduler', FROM);
  expect(await see('kube-scheduler')).toMatchObject({ hash });
});

test('the API server is stopped, and etcd and it are upgraded', async () => {
  await run('cp1', 'withhold', { PKI, COMPONENTS: 'kube-apiserver kube-controller-manager kube-scheduler' });
  expect(await shell('cp1', 'pgrep -x kube-apiserver || true')).toBe('');
  await swap('etcd');
  await untilRunning('etcd', (await etcdOf('sid')).tag.replace(/-0$/, ''));
  await swap('kube-apiserver');
  await untilRunning('kube-apiserver', TO);
});
