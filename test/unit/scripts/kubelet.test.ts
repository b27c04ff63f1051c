import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import {
  BACKUP,
  inRollback,
  NEXT_BACKUP,
  prepull,
  restoreKubelet,
  upgradeKubelet,
  withParameters,
} from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const CONFIG = '/var/lib/kubelet/config.yaml';
const RUNNING = '/run/running-kubelet';
const FROM_A_LATER_ATTEMPT = withParameters(inRollback(restoreKubelet), { BACKUP: `${BACKUP}-3`, EARLIER: 'true' });

describe.runIf(IS_LINUX)("the kubelet's upgrade", () => {
  it('is refused if the configuration was edited after the plan, and goes ahead if it was not', () =>
    onNode((node) => {
      const planned = withParameters(upgradeKubelet, { KNOWN: digestOf('old') });
      node.write(CONFIG, 'edited\n');
      expect(node.send(planned).stderr).toContain('was edited after the plan');
      expect([node.read(CONFIG), node.read('/usr/bin/kubelet')]).toEqual(['edited\n', 'old kubelet\n']);
      node.write(CONFIG, 'old\n');
      node.run(planned);
      expect(node.read(RUNNING)).toBe('new kubelet\nnew\n');
    }));
});

describe.runIf(IS_LINUX)('a kubelet that skips minors', () => {
  const FLAGS = '/var/lib/kubelet/kubeadm-flags.env';
  const INSTANCE = '/var/lib/kubelet/instance-config.yaml';
  const BEFORE = 'KUBELET_KUBEADM_ARGS="--node-ip=10.0.0.1 --pod-infra-container-image=registry.test/pause:3.10"\n';
  const AFTER = 'KUBELET_KUBEADM_ARGS="--node-ip=10.0.0.1"\n';

  it('adds a flag to an empty flags file for kubeadm v1.35.0, and removes the flag again', () =>
    onNode(
      (node) => {
        node.write(FLAGS, 'KUBELET_KUBEADM_ARGS=""\n');
        node.run(prepull(), withParameters(upgradeKubelet, { VERSION: 'v1.35.0' }));
        expect([node.read('/run/flags-seen'), node.read(FLAGS)]).toEqual([
          expect.stringContaining('"--'),
          'KUBELET_KUBEADM_ARGS=""\n',
        ]);
      },
      (script) => script.replace('quietly kubeadm upgrade node', `cp ${FLAGS} /run/flags-seen; true`),
    ));

  it.each([
    ['v1.34.1', BEFORE, undefined],
    ['v1.36.0', AFTER, undefined],
    ['v1.37.0', AFTER, expect.stringMatching(/containerRuntimeEndpoint: unix:\/\/\/run\/crio\.sock\n/)],
  ])(
    "to %s gets the migrations that this version's kubeadm lacks, and a rollback undoes them",
    (VERSION, flags, instance) =>
      onNode(
        (node) => {
          node.write(FLAGS, BEFORE);
          node.write(CONFIG, 'containerRuntimeEndpoint: unix:///run/crio.sock\n');
          node.run(prepull(), withParameters(upgradeKubelet, { VERSION }));
          expect([node.read(FLAGS), node.read(INSTANCE)]).toEqual([flags, instance]);
          expect(node.read('/run/flags-seen')).toBe(BEFORE);
          node.run(inRollback(restoreKubelet));
          expect([node.read(FLAGS), node.read(INSTANCE)]).toEqual([BEFORE, undefined]);
        },
        (script) => script.replace('quietly kubeadm upgrade node', `cp ${FLAGS} /run/flags-seen; true`),
      ),
  );
});

describe.runIf(IS_LINUX)("the kubelet's rollback", () => {
  it('keeps the files that somebody has edited since the upgrade, and puts the others back', () =>
    onNode((node) => {
      const edited = [CONFIG, '/var/lib/kubelet/instance-config.yaml', '/etc/kubernetes/kubelet.conf'];
      node.run(upgradeKubelet);
      for (const path of edited) node.write(path, 'edited\n');
      node.run(inRollback(restoreKubelet));
      expect(edited.map((path) => node.read(path))).toEqual(edited.map(() => 'edited\n'));
      expect(node.read(RUNNING)).toBe('old kubelet\nedited\n');
      expect(node.read('/var/lib/kubelet/kubeadm-flags.env')).toBe('old\n');
    }));

  it('finds the backup of the latest attempt that upgraded the node', () =>
    onNode((node) => {
      node.run(upgradeKubelet, restoreKubelet);
      node.age(`${BACKUP}/kubelet`, 60);
      node.write(CONFIG, 'edited between the attempts\n');
      node.run(withParameters(upgradeKubelet, { BACKUP: NEXT_BACKUP }), FROM_A_LATER_ATTEMPT);
      expect(node.read(RUNNING)).toBe('old kubelet\nedited between the attempts\n');
    }));

  it("says so if the run never upgraded the node, and uses no other run's backup", () =>
    onNode((node) => {
      node.write(`${BACKUP.slice(0, -16)}fedcba9876543210/kubelet/kubelet`, 'ancient kubelet\n');
      expect(node.send(FROM_A_LATER_ATTEMPT).stderr).toContain("did not upgrade this node's kubelet");
      expect(node.read('/usr/bin/kubelet')).toBe('old kubelet\n');
    }));
});
