import { describe, expect, it } from 'vitest';
import { BACKUP, type Command, inRollback, MANIFESTS, render, restore, upgrade, withParameters } from './commands.ts';
import { manifest } from './initial-files.ts';
import { killAtEach, SWEEPS_ALL, sampleOf } from './kill-points.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const SAMPLE_SIZE = 5;
const UPGRADE = upgrade('kube-scheduler');
const RESTORE = inRollback(restore('kube-scheduler'));
const OLD = { manifest: manifest('kube-scheduler', 'old'), credential: 'original\n', strays: [] };
const NEW = { manifest: manifest('kube-scheduler', 'new'), credential: 'renewed\n', strays: [] };

const stateOf = (node: TemporaryNode) => ({
  manifest: node.read(`${MANIFESTS}/kube-scheduler.yaml`),
  credential: node.read('/etc/kubernetes/scheduler.conf'),
  /** Other files that the kubelet would load. */
  strays: node.paths(MANIFESTS).filter((path) => !/\/(\.[^/]+|(etcd|kube-[a-z-]+)\.yaml)$/.test(path)),
});

function killEverywhere(node: TemporaryNode, command: Command, ...followUps: (() => void)[]) {
  const rewind = node.checkpoint();
  const total = node.send(command).operations.length;
  rewind();
  expect(total).toBeGreaterThan(15);
  const checked = followUps.map((followUp) => () => {
    expect([undefined, OLD.manifest, NEW.manifest]).toContain(stateOf(node).manifest);
    followUp();
    expect([undefined, OLD.manifest]).toContain(node.read(`${BACKUP}/manifests/kube-scheduler.yaml`));
  });
  killAtEach(node, command, sampleOf(total, SAMPLE_SIZE), checked);
  if (SWEEPS_ALL) console.info(`swap of the scheduler: ${total} kill points`);
}

function expectAfter(node: TemporaryNode, command: Command, wanted: object) {
  node.run(command);
  expect(stateOf(node)).toEqual(wanted);
}

function upgradesAndRollsBack(node: TemporaryNode) {
  node.run(render);
  expectAfter(node, UPGRADE, NEW);
  expectAfter(node, RESTORE, OLD);
}

function refusesALateSwap(node: TemporaryNode) {
  node.run(render, RESTORE);
  const { stderr } = node.send(UPGRADE);
  expect(stateOf(node)).toEqual(OLD);
  expect(stderr).toContain('fencing number 10 and the node is at 20');
}

function isRecoveredByWatchdog(node: TemporaryNode) {
  const killed = stateOf(node);
  const lackedManifest = node.lacksManifest('kube-scheduler');
  if (!lackedManifest) node.startProcesses('kube-scheduler');
  node.staySilentFor(60);
  expect(stateOf(node)).toEqual(killed);
  node.staySilentFor(70);
  expect([OLD, NEW]).toContainEqual(stateOf(node));
  expect(stateOf(node)).toEqual(lackedManifest ? OLD : killed);
  if (lackedManifest) expect(node.send(UPGRADE).stderr).toContain('the node is at 11');
}

describe.runIf(IS_LINUX)('the swap script', { timeout: 1_200_000 }, () => {
  it('upgrades a component, and puts it back with its credentials', () => onNode(upgradesAndRollsBack));

  it('refuses a command from before the rollback', () => onNode(refusesALateSwap));

  it('does not undo a rollback when the upgrade is delivered again', () =>
    onNode((node) => {
      node.run(render, UPGRADE, withParameters(RESTORE, { FENCE: '10' }));
      expectAfter(node, UPGRADE, OLD);
    }));

  it('killed anywhere in an upgrade, can be run again, rolled back, or left to the watchdog', () =>
    onNode((node) => {
      node.run(render);
      killEverywhere(
        node,
        UPGRADE,
        () => expectAfter(node, UPGRADE, NEW),
        () => expectAfter(node, RESTORE, OLD),
        () => isRecoveredByWatchdog(node),
      );
    }));

  it('killed anywhere in a rollback, finishes when it is run again', () =>
    onNode((node) => {
      node.run(render, UPGRADE);
      killEverywhere(node, RESTORE, () => expectAfter(node, RESTORE, OLD));
    }));

  it.each([
    ['write-once backups', '[[ ! -e $BACKUP/manifests/$1.yaml ]] || return 0', upgradesAndRollsBack],
    ['fencing', '((FENCE >= $(current_fence)))', refusesALateSwap],
  ])('would fail these tests without %s', (_, line, test) => {
    expect(() => onNode(test, (script) => script.replace(line, 'true'))).toThrow(/to deeply equal/);
  });
});
