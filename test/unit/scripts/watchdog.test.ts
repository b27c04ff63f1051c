import { describe, expect, it } from 'vitest';
import { readyToRestoreEtcd } from './cases.ts';
import { inRollback, MANIFESTS, RUN, render, restartKubelet, STATE, upgrade, withhold } from './commands.ts';
import { DATABASE, manifest } from './initial-files.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const SCHEDULER = `${MANIFESTS}/kube-scheduler.yaml`;

describe.runIf(IS_LINUX)('the watchdog', () => {
  it('puts back a component that has no process, and leaves one that runs', () =>
    onNode((node) => {
      node.run(render, upgrade('etcd', 'kube-scheduler'));
      node.startProcesses('etcd');
      node.staySilentFor(130);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
      expect(node.read(`${MANIFESTS}/etcd.yaml`)).toBe(manifest('etcd', 'new'));
      expect(node.isWatchdogArmed).toBe(false);
    }));

  it('rolls back a running scheduler together with its API server', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-scheduler'), withhold('kube-apiserver'));
      node.startProcesses('kube-scheduler');
      node.staySilentFor(130);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
    }));

  it.each([
    ['http', 'goes back with its API server'],
    ['https', 'stays'],
  ])('finds a running etcd on TLS whose backup uses %s, which %s', (before) =>
    onNode((node) => {
      const listening = (scheme: string) => `- --listen-client-urls=${scheme}://127.0.0.1:2379\n`;
      const [old, next] = [manifest('etcd', 'old') + listening(before), manifest('etcd', 'new') + listening('https')];
      node.write(`${MANIFESTS}/etcd.yaml`, old);
      node.run(render);
      node.write(`${STATE}/staging/${RUN}/manifests/etcd.yaml`, next);
      node.run(withhold('kube-apiserver'), upgrade('etcd'));
      node.startProcesses('etcd');
      node.staySilentFor(130);
      expect([node.read(`${MANIFESTS}/etcd.yaml`), node.lacksManifest('kube-apiserver')]).toEqual([
        before === 'http' ? old : next,
        false,
      ]);
    }),
  );

  it('stays armed until the kubelet is restarted with no manifest missing', () =>
    onNode((node) => {
      node.run(render, withhold('kube-scheduler'), restartKubelet);
      expect(node.isWatchdogArmed).toBe(true);
      node.run(upgrade('kube-scheduler'));
      expect(node.isWatchdogArmed).toBe(true);
      node.run(inRollback(restartKubelet));
      expect(node.isWatchdogArmed).toBe(false);
    }));

  it('waits again after a reboot', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-scheduler'));
      node.reboot();
      node.staySilentFor(600);
      node.staySilentFor(60);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'new'));
      node.staySilentFor(70);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
    }));

  it('does not start etcd while its data is being moved', () =>
    onNode((node) => {
      killBefore(node, readyToRestoreEtcd(node), /^mv .* \/var\/lib\/etcd\/member$/);
      expect(node.read(DATABASE)).toBeUndefined();
      node.staySilentFor(130);
      expect([node.lacksManifest('etcd'), node.lacksManifest('kube-apiserver')]).toEqual([true, false]);
    }));
});
