import { beforeAll, describe, expect, it } from 'vitest';
import { COMPONENTS, type Component } from '../../core/kubeadm/components.ts';
import { configFileFor, readConfiguration, retarget } from '../../core/kubeadm/kubeadm-config.ts';
import { digestOf, readManifest } from '../../core/kubeadm/manifest.ts';
import { readAddon } from '../../lambdas/clients/kubernetes/addons.ts';
import { readClusterConfiguration, readMirrorPods } from '../../lambdas/clients/kubernetes/control-plane.ts';
import { drainOnce } from '../../lambdas/clients/kubernetes/drain.ts';
import { cordon, deleteNode, findNode, listNodes, uncordon } from '../../lambdas/clients/kubernetes/nodes.ts';
import { listPdbs, listPods, pdbsSelecting } from '../../lambdas/clients/kubernetes/workloads.ts';
import { observeEtcd } from '../../lambdas/clients/run-command/etcd.ts';
import { encodeList } from '../../ssm/operations.ts';
import { describeForwarding } from './forwarding.ts';
import { BACKUP, operator, RUN, type Subject } from './subject.ts';

const [FROM, TO] = ['v1.33.4', 'v1.34.3'];
const PKI = '/etc/kubernetes/pki';
const CONTROL_PLANE = ['cp1', 'cp2', 'cp3'];

/** What replank counts on a cluster to do. The simulator and the lab both run this, in this order, on one cluster. */
export function describeContract(start: () => Promise<Subject>) {
  let subject: Subject;
  let run: ReturnType<typeof operator>;
  beforeAll(async () => {
    subject = await start();
    run = operator(subject);
  });

  async function eventually(check: () => Promise<unknown>, seconds = 120) {
    for (const until = subject.now() + seconds * 1000; ; await subject.tick()) {
      try {
        return await check();
      } catch (error) {
        if (subject.now() > until) throw error;
      }
    }
  }
  const nodeNamed = async (name: string) =>
    (await listNodes(subject.api)).find((node) => node.name === name) ?? expect.unreachable();
  const see = async (node: string, component: Component) =>
    (await run(node, 'witness', { COMPONENTS: component, WATCH_SECONDS: '1' }))[component] ?? expect.unreachable();
  const untilHealthy = (node: string, component: Component) =>
    eventually(async () => expect((await see(node, component)).healthy).toBe(true));
  const swap = (node: string, UPGRADE: string, RESTORE: string, overrides = {}) =>
    run(node, 'swap', { PKI, UPGRADE, RESTORE }, overrides);
  const etcd = () => {
    const urls = CONTROL_PLANE.map((name) => `https://${subject.addressOf(name)}:2379`);
    const hosts = { run: (_: unknown, operation: 'etcd-status', given: never) => run('cp1', operation, given) };
    return observeEtcd(hosts as never, { name: 'cp1', instanceId: '' }, PKI, urls);
  };

  describe('the API', () => {
    it('lists Ready Nodes with their roles, addresses and versions, in pages', async () => {
      const nodes = await listNodes(subject.api);
      expect(
        nodes.map(({ name, isControlPlane, addresses, kubelet, ready }) => [
          name,
          isControlPlane,
          addresses,
          kubelet,
          ready,
        ]),
      ).toEqual([...CONTROL_PLANE, 'w1'].map((name) => [name, name !== 'w1', [subject.addressOf(name)], FROM, true]));
      const page = (_continue?: string) =>
        subject.api.call('list', ({ core }) => core.listNode({ limit: 3, _continue }));
      const first = await page();
      expect([first.items.length, (await page(first.metadata?._continue)).items.length]).toEqual([3, 1]);
    });

    it("has kubeadm's configuration and both add-ons, rolled out", async () => {
      expect(readConfiguration(await readClusterConfiguration(subject.api)).kubernetesVersion).toBe(FROM);
      expect(await readAddon(subject.api, 'kube-proxy')).toMatchObject({
        image: expect.stringContaining(`/kube-proxy:${FROM}`),
        updated: 4,
        generation: '1',
      });
      expect(await readAddon(subject.api, 'coredns')).toEqual({
        image: expect.stringContaining('/coredns:'),
        wanted: 2,
        updated: 2,
        needsManualRollout: false,
      });
    });

    it("refuses replank's credential anything else", async () => {
      await expect(subject.api.call('read', ({ core }) => core.listSecretForAllNamespaces())).rejects.toThrow('403');
    });

    it('refuses a change to a Node that is based on a stale read', async () => {
      const stale = await nodeNamed('cp3');
      await eventually(async () => cordon(subject.api, await nodeNamed('cp3'), RUN));
      await expect(cordon(subject.api, stale, RUN)).rejects.toThrow('changed while it was being patched');
      await eventually(async () => uncordon(subject.api, await nodeNamed('cp3')));
      expect(await nodeNamed('cp3')).toMatchObject({ cordoned: false });
    });

    it("deletes no Node by another's UID", async () => {
      const node = await nodeNamed('w1');
      await deleteNode(subject.api, { name: 'w1', uid: crypto.randomUUID() });
      expect(await findNode(subject.api, node)).toBeDefined();
    });

    it("lists the pods that a drain would move, and counts a budget's", async () => {
      const web = (await listPods(subject.api)).filter(({ labels }) => labels.app === 'web');
      const budgets = await listPdbs(subject.api);
      expect(budgets).toMatchObject([{ name: 'web', expected: web.length, needed: web.length - 1 }]);
      for (const pod of web) expect([pod.node, pdbsSelecting(pod, budgets)]).toEqual(['w1', budgets]);
    });

    it('evicts as far as the budget allows, and then names it', async () => {
      await eventually(() =>
        expect(
          nodeNamed('w1').then((node) =>
            drainOnce(subject.api, node, { runId: RUN, since: new Date(subject.now()).toISOString() }),
          ),
        ).rejects.toThrow(
          /default\/web-\S+ cannot be evicted yet: The disruption budget web needs (\d) healthy pods and has \1 currently/,
        ),
      );
      await eventually(async () => uncordon(subject.api, await nodeNamed('w1')));
    });
  });

  describeForwarding(() => subject);

  describe('a control-plane node', () => {
    it('and its mirror pods agree on hashes and images', async () => {
      const { manifests, healthy } = await run('cp2', 'inspect', {});
      expect(Object.values(healthy)).toEqual([true, true, true, true]);
      const mirrorOf = await readMirrorPods(subject.api);
      for (const component of COMPONENTS) {
        const { image, digest } = readManifest(manifests[component] ?? '');
        const { hash, manifest } = await see('cp2', component);
        expect(manifest).toBe(digest);
        expect(mirrorOf('cp2', component)).toEqual({ hash, image, ready: true });
      }
    });

    // The controller manager is healthy ahead of its API server. A scheduler is not ready until that has given it its rights.
    let original: Awaited<ReturnType<typeof see>>;
    let staged: Record<Component, string>;

    it('renders the target without touching what runs', async () => {
      original = await see('cp2', 'kube-controller-manager');
      const live = readConfiguration(await readClusterConfiguration(subject.api));
      const facts = { name: 'cp2', advertiseAddress: subject.addressOf('cp2'), bindPort: 6443 };
      const CONFIG = configFileFor(facts, retarget(live, TO, subject.etcdImageTag));
      const { manifests, images } = await run('cp2', 'render', {
        SOURCE: subject.binaries,
        VERSION: TO,
        CONFIG,
        PATCHES: '/etc/kubernetes/patches',
      });
      staged = manifests;
      expect(COMPONENTS.map((each) => readManifest(manifests[each]).image.split(':').at(-1))).toEqual([
        subject.etcdImageTag,
        TO,
        TO,
        TO,
      ]);
      expect(images).toContainEqual(expect.stringContaining(`/kube-proxy:${TO}`));
      expect(await see('cp2', 'kube-controller-manager')).toEqual(original);
    });

    it('knows the newest patch of a minor, and none of one that the source lacks', async () => {
      const newest = async (MINOR: string) =>
        (await run('cp2', 'find-release', { SOURCE: subject.binaries, MINOR })).offered.at(-1);
      expect([await newest('v1.34'), await newest('v1.3')]).toEqual([TO, undefined]);
    });

    it("names each flag that the target's programs reject, and no other", async () => {
      const WORDS = encodeList(['--v=1', '--no-such-flag=1', '--v=2', '--v=3', '--no-such-flag=2']);
      const rejections = { 1: expect.stringContaining('unknown flag: --no-such-flag'), 4: expect.any(String) };
      const image = {
        CRI_SOCKET: '',
        COMPONENTS: 'kube-controller-manager',
        IMAGES: readManifest(staged['kube-controller-manager']).image,
      };
      expect(await run('cp2', 'probe-image', { ...image, WORDS })).toEqual({
        pulled: expect.any(Boolean),
        rejections,
        admissionPlugins: [],
        missingRestorer: '',
      });
      expect(await run('cp2', 'probe-kubelet', { SOURCE: subject.binaries, VERSION: TO, WORDS })).toEqual({
        rejections,
      });
    });

    it('pulls an image that is gone, and only that', async () => {
      const { image } = readManifest(staged['kube-controller-manager']);
      const ensure = () => run('cp2', 'ensure-images', { CRI_SOCKET: '', IMAGES: image });
      await ensure();
      expect(await ensure()).toEqual({ pulled: [] });
      await subject.collectImage('cp2', image);
      expect(await ensure()).toEqual({ pulled: [image] });
    });

    it('runs a swapped manifest under a new hash, and the restored one under the old', async () => {
      await swap('cp2', 'kube-controller-manager', '', { OPERATION: 'first-swap' });
      await untilHealthy('cp2', 'kube-controller-manager');
      const seen = await see('cp2', 'kube-controller-manager');
      expect(seen).toMatchObject({
        manifest: digestOf(staged['kube-controller-manager']),
        version: expect.stringContaining(TO),
      });
      expect(seen.hash).not.toBe(original.hash);

      await swap('cp2', '', 'kube-controller-manager');
      await untilHealthy('cp2', 'kube-controller-manager');
      expect(await see('cp2', 'kube-controller-manager')).toEqual(original);
    });

    it('only answers again to an operation that it has done, and refuses one that is fenced off or late', async () => {
      await swap('cp2', 'kube-controller-manager', '', { OPERATION: 'first-swap' });
      await expect(swap('cp2', 'kube-controller-manager', '', { FENCE: '9' })).rejects.toThrow(
        'fencing number 9 and the node is at 10',
      );
      await expect(swap('cp2', 'kube-controller-manager', '', { EXPIRES: '1000000000' })).rejects.toThrow('expired');
      expect(await see('cp2', 'kube-controller-manager')).toEqual(original);
    });

    it('says that a component keeps exiting, and takes it back from a backup that was carried over', async () => {
      const component = 'kube-scheduler';
      const before = await see('cp2', component);
      subject.breakImage('cp2', `${component}:${TO}`);
      await swap('cp2', component, '');
      await eventually(async () =>
        expect(await see('cp2', component)).toMatchObject({
          crashing: true,
          healthy: false,
          hash: '',
          log: expect.stringContaining(`${component}: `),
        }),
      );
      await run('cp2', 'carry-backups', {
        NEXT_BACKUP: `${BACKUP}-2`,
        STATIC: COMPONENTS.join(' '),
        COMPONENTS: component,
      });
      await swap('cp2', '', component, { BACKUP: `${BACKUP}-2` });
      await untilHealthy('cp2', component);
      expect(await see('cp2', component)).toEqual(before);
    });

    it('refuses a reset, a last snapshot while its API server runs, and a recovery that has no proof', async () => {
      await expect(run('cp2', 'reset', {})).rejects.toThrow('so it is no worker');
      await expect(run('cp2', 'snapshot-member', {})).rejects.toThrow('The API server is back');
      const member = { PKI, DATA_DIR: '/var/lib/etcd', NAME: 'cp2', PEERS: 'cp2=https://127.0.0.1:2380' };
      await expect(run('cp2', 'recover-member', member)).rejects.toThrow('cannot prove that no API server has run');
    });

    it('takes its snapshot once', async () => {
      const first = await run('cp1', 'snapshot', {});
      await subject.tick();
      expect(await run('cp1', 'snapshot', {})).toEqual(first);
      expect(first.path).toBe(`${BACKUP}/etcd.db`);
    });
  });

  describe('etcd', () => {
    const health = async () => Object.fromEntries((await etcd()).members.map(({ name, healthy }) => [name, healthy]));
    const STOPPED = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'].join(' ');

    it('has three healthy voters on one cluster version, and a leader that hands over when asked', async () => {
      const { members, leader, clusterVersion } = await etcd();
      expect(await health()).toEqual({ cp1: true, cp2: true, cp3: true });
      expect([clusterVersion, members.some(({ learner }) => learner)]).toEqual(['3.5.0', false]);
      const [from, to] = [members.find(({ id }) => id === leader), members.find(({ id }) => id !== leader)];
      expect(await run(from?.name ?? '', 'move-leader', { MEMBER: to?.id ?? '' })).toEqual({ leader: to?.id });
      expect((await etcd()).leader).toBe(to?.id);
    });

    it('keeps quorum without one member, and still lists it', async () => {
      await run('cp3', 'withhold', { PKI, COMPONENTS: STOPPED });
      expect(await see('cp3', 'etcd')).toMatchObject({ manifest: '', hash: '', healthy: false, crashing: false });
      await eventually(async () => expect(await health()).toEqual({ cp1: true, cp2: true, cp3: false }));
    });

    it('loses it without two, and with it the API server that is left', async () => {
      await run('cp2', 'withhold', { PKI, COMPONENTS: STOPPED });
      await eventually(async () => expect(Object.values(await health())).not.toContain(true));
      await eventually(async () => expect((await see('cp1', 'kube-apiserver')).healthy).toBe(false));
    });

    it('defers a swap that was sent ahead while what it builds on is down', async () => {
      await expect(run('cp3', 'swap', { PKI, UPGRADE: '', RESTORE: 'kube-apiserver', AFTER: 'etcd' })).rejects.toThrow(
        'Deferred',
      );
      expect((await see('cp3', 'kube-apiserver')).manifest).toBe('');
    });

    it('has it again once their manifests are back, and mirror pods follow a restart of the kubelet', async () => {
      for (const component of ['etcd', 'kube-apiserver'] as const) {
        await Promise.all(['cp2', 'cp3'].map((node) => swap(node, '', component)));
        for (const node of CONTROL_PLANE) await untilHealthy(node, component);
      }
      expect(await health()).toEqual({ cp1: true, cp2: true, cp3: true });
      await run('cp3', 'restart-kubelet', {});
      await eventually(async () => {
        const mirrorOf = await readMirrorPods(subject.api);
        expect([mirrorOf('cp3', 'kube-apiserver')?.ready, mirrorOf('cp3', 'kube-scheduler')]).toEqual([
          true,
          undefined,
        ]);
      }, 60);
    });
  });
}
