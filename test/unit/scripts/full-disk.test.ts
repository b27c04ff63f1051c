import { describe, expect, it } from 'vitest';
import * as commands from './commands.ts';
import { inRollback, MANIFESTS, PKI, render, restore, STATE, upgrade, withhold, withParameters } from './commands.ts';
import { manifest } from './initial-files.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const RESERVE = `${STATE}/.replank-reserve`;
const API_SERVER = `${MANIFESTS}/kube-apiserver.yaml`;
const SCHEDULER = `${MANIFESTS}/kube-scheduler.yaml`;
const RESTORE = inRollback(restore('kube-apiserver', 'kube-scheduler'));

/** The new API server has not come up, and the scheduler is stopped. */
function fillDiskHalfway(node: TemporaryNode) {
  node.run(render, withhold('kube-apiserver', 'kube-scheduler'), upgrade('kube-apiserver'));
  node.write(`${RESERVE}/ballast`, 'room for the kubelet');
  node.fillDisk();
}

describe.runIf(IS_LINUX)('on a disk that has filled', () => {
  it.each<[string, (node: TemporaryNode) => unknown]>([
    ['a rollback', (node) => node.run(inRollback(withhold('kube-apiserver', 'kube-scheduler')), RESTORE)],
    ['the watchdog', (node) => node.staySilentFor(130)],
  ])('%s puts the old manifests and certificates back, and frees room for the kubelet', (_, goBack) =>
    onNode((node) => {
      const files = [API_SERVER, SCHEDULER, `${PKI}/apiserver.key`, '/etc/kubernetes/admin.conf'];
      const readAll = () => files.map((path) => [node.read(path), node.stat(path).mode]);
      const before = readAll();
      fillDiskHalfway(node);
      const spares = node.paths(RESERVE).map((path) => node.stat(path).ino);
      goBack(node);
      expect(readAll()).toEqual(before);
      expect(spares).toEqual(expect.arrayContaining(files.map((path) => node.stat(path).ino)));
      expect(node.read(`${RESERVE}/ballast`)).toBeUndefined();
      expect(node.send(withParameters(upgrade('kube-scheduler'), { OPERATION: 'late' })).stderr).toContain(
        'fencing number',
      );
    }),
  );

  it('a rollback still carries an edit over into the old manifest', () =>
    onNode((node) => {
      fillDiskHalfway(node);
      node.run(inRollback(commands.storeMerged('kube-apiserver', 'merged\n')), RESTORE);
      expect(node.read(API_SERVER)).toBe('merged\n');
    }));

  it('an upgrade stops, and leaves the reserve for a rollback', () =>
    onNode((node) => {
      fillDiskHalfway(node);
      const spares = node.paths(RESERVE);
      expect(node.send(upgrade('kube-scheduler')).stderr).toContain('No space left on device');
      expect(node.paths(RESERVE)).toEqual(spares);
    }));

  it('a rollback says that there is no space if somebody has removed the reserve, and corrupts no manifest', () =>
    onNode((node) => {
      fillDiskHalfway(node);
      node.delete(RESERVE);
      expect(node.send(RESTORE)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('No space left') });
      expect(node.read(API_SERVER)).toBe(manifest('kube-apiserver', 'new'));
    }));

  it('a worker gets its old kubelet back', () =>
    onNode((node) => {
      node.delete(MANIFESTS);
      node.run(commands.upgradeKubelet);
      node.fillDisk();
      node.run(inRollback(commands.restoreKubelet));
      expect(node.read('/run/running-kubelet')).toBe('old kubelet\nold\n');
    }));
});

describe.runIf(IS_LINUX)('the reserve', () => {
  it("has files that are large enough for the watchdog's script, and is gone once the run has cleaned up", () =>
    onNode((node) => {
      node.run(withhold('kube-scheduler'));
      expect(node.stat(`${STATE}/guard/guard.sh`).size).toBeLessThan(node.stat(`${RESERVE}/spare-00`).size);
      node.run(commands.clean());
      expect(node.paths().filter((path) => path.includes('reserve'))).toEqual([]);
    }));
});
