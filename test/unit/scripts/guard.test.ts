import { describe, expect, it } from 'vitest';
import { readyToRestoreEtcd } from './cases.ts';
import { later, MANIFESTS, RUN, render, restartKubelet, STATE, upgrade, withhold } from './commands.ts';
import { DATABASE, manifest } from './initial-files.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const SCHEDULER = `${MANIFESTS}/kube-scheduler.yaml`;

describe.runIf(IS_LINUX)('the guard', () => {
  it('puts back a component that has no process, and leaves one that runs', () =>
    onNode((node) => {
      node.run(render, upgrade('etcd', 'kube-scheduler'));
      node.startProcesses('etcd');
      node.silence(130);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
      expect(node.read(`${MANIFESTS}/etcd.yaml`)).toBe(manifest('etcd', 'new'));
      expect(node.isGuarded).toBe(false);
    }));

  it('takes a running controller back with its API server', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-scheduler'), withhold('kube-apiserver'));
      node.startProcesses('kube-scheduler');
      node.silence(130);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
    }));

  it.each([
    ['http', 'goes back with its API server'],
    ['https', 'stays'],
  ])('finds a running etcd in TLS that was in %s, which %s', (before) =>
    onNode((node) => {
      const listening = (scheme: string) => `- --listen-client-urls=${scheme}://127.0.0.1:2379\n`;
      const [old, next] = [manifest('etcd', 'old') + listening(before), manifest('etcd', 'new') + listening('https')];
      node.write(`${MANIFESTS}/etcd.yaml`, old);
      node.run(render);
      node.write(`${STATE}/staging/${RUN}/manifests/etcd.yaml`, next);
      node.run(withhold('kube-apiserver'), upgrade('etcd'));
      node.startProcesses('etcd');
      node.silence(130);
      expect([node.read(`${MANIFESTS}/etcd.yaml`), node.isWithheld('kube-apiserver')]).toEqual([
        before === 'http' ? old : next,
        false,
      ]);
    }),
  );

  it('stays armed until the kubelet is restarted with nothing withheld', () =>
    onNode((node) => {
      node.run(render, withhold('kube-scheduler'), restartKubelet);
      expect(node.isGuarded).toBe(true);
      node.run(upgrade('kube-scheduler'));
      expect(node.isGuarded).toBe(true);
      node.run(later(restartKubelet));
      expect(node.isGuarded).toBe(false);
    }));

  it('waits again after a reboot', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-scheduler'));
      node.reboot();
      node.silence(600);
      node.silence(60);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'new'));
      node.silence(70);
      expect(node.read(SCHEDULER)).toBe(manifest('kube-scheduler', 'old'));
    }));

  it('does not start etcd while its data is being moved', () =>
    onNode((node) => {
      killBefore(node, readyToRestoreEtcd(node), /^mv .* \/var\/lib\/etcd\/member$/);
      expect(node.read(DATABASE)).toBeUndefined();
      node.silence(130);
      expect([node.isWithheld('etcd'), node.isWithheld('kube-apiserver')]).toEqual([true, false]);
    }));
});
