import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../lambdas/model/manifest.ts';
import { amended, BACKUP, later, NEXT_BACKUP, restoreKubelet, upgradeKubelet } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const CONFIG = '/var/lib/kubelet/config.yaml';
const RUNNING = '/run/running-kubelet';
const FROM_A_LATER_ATTEMPT = amended(later(restoreKubelet), { BACKUP: `${BACKUP}-3`, EARLIER: 'true' });

describe.runIf(IS_LINUX)("the kubelet's upgrade", () => {
  it('is refused if the configuration was edited after the plan, and goes ahead if it was not', () =>
    onNode((node) => {
      const planned = amended(upgradeKubelet, { KNOWN: digestOf('old') });
      node.write(CONFIG, 'edited\n');
      expect(node.send(planned).stderr).toContain('was edited after the plan');
      expect([node.read(CONFIG), node.read('/usr/bin/kubelet')]).toEqual(['edited\n', 'old kubelet\n']);
      node.write(CONFIG, 'old\n');
      node.run(planned);
      expect(node.read(RUNNING)).toBe('new kubelet\nnew\n');
    }));
});

describe.runIf(IS_LINUX)("the kubelet's rollback", () => {
  it('keeps the files that somebody has edited since the upgrade, and puts the others back', () =>
    onNode((node) => {
      const edited = [CONFIG, '/var/lib/kubelet/instance-config.yaml', '/etc/kubernetes/kubelet.conf'];
      node.run(upgradeKubelet);
      for (const path of edited) node.write(path, 'edited\n');
      node.run(later(restoreKubelet));
      expect(edited.map((path) => node.read(path))).toEqual(edited.map(() => 'edited\n'));
      expect(node.read(RUNNING)).toBe('old kubelet\nedited\n');
      expect(node.read('/var/lib/kubelet/kubeadm-flags.env')).toBe('old\n');
    }));

  it('finds the backup of the latest attempt that upgraded the node', () =>
    onNode((node) => {
      node.run(upgradeKubelet, restoreKubelet);
      node.age(`${BACKUP}/kubelet`, 60);
      node.write(CONFIG, 'edited between the attempts\n');
      node.run(amended(upgradeKubelet, { BACKUP: NEXT_BACKUP }), FROM_A_LATER_ATTEMPT);
      expect(node.read(RUNNING)).toBe('old kubelet\nedited between the attempts\n');
    }));

  it("says so if the run never upgraded the node, and uses no other run's backup", () =>
    onNode((node) => {
      node.write(`${BACKUP.slice(0, -16)}fedcba9876543210/kubelet/kubelet`, 'ancient kubelet\n');
      expect(node.send(FROM_A_LATER_ATTEMPT).stderr).toContain("did not upgrade this node's kubelet");
      expect(node.read('/usr/bin/kubelet')).toBe('old kubelet\n');
    }));
});
