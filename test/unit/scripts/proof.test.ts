import { describe, expect, it } from 'vitest';
import { inRollback, MANIFESTS, recoverMember, restore, snapshotMember, withhold } from './commands.ts';
import { DATABASE, manifest } from './initial-files.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

type Disturbance = (node: TemporaryNode) => void;
const STOP = withhold('kube-apiserver');

const byReplank: Disturbance = (node) => node.run(restore('kube-apiserver'), inRollback(STOP));

const byTheWatchdog: Disturbance = (node) => {
  node.staySilentFor(130);
  node.run(inRollback(STOP));
};

const byHand: Disturbance = (node) => {
  node.write(`${MANIFESTS}/kube-apiserver.yaml`, manifest('kube-apiserver', 'old'));
  node.delete(`${MANIFESTS}/kube-apiserver.yaml`);
};

function recoverAfter(disturb: Disturbance, node: TemporaryNode) {
  node.run(STOP, snapshotMember);
  disturb(node);
  node.write(DATABASE, 'later writes\n');
  const { stderr } = node.send(inRollback(recoverMember));
  return { data: node.read(DATABASE), stderr };
}

const refusesAfter = (disturb: Disturbance) => (node: TemporaryNode) =>
  expect(recoverAfter(disturb, node)).toEqual({
    data: 'later writes\n',
    stderr: expect.stringContaining('cannot prove that no API server has run'),
  });

describe.runIf(IS_LINUX)('the proof that no API server has run', () => {
  it('holds while replank changes other pods', () =>
    onNode((node) => {
      const changeScheduler = () => node.run(withhold('kube-scheduler'), restore('kube-scheduler'));
      expect(recoverAfter(changeScheduler, node)).toEqual({ data: 'first writes\n', stderr: '' });
    }));

  it.each([
    ['by replank', byReplank],
    ['by the watchdog', byTheWatchdog],
    ['by hand', byHand],
  ])("is broken by an API server's manifest that is placed %s and removed again", (_, disturb) =>
    onNode(refusesAfter(disturb)),
  );

  it('is not made valid again by asking for the snapshot again', () =>
    onNode(
      refusesAfter((node) => {
        byHand(node);
        node.run(inRollback(snapshotMember));
      }),
    ));

  it('would fail these tests if recover-member did not check it', () => {
    const mutate = (script: string) => script.replace('|| ! proof_holds; then', '; then');
    expect(() => onNode(refusesAfter(byHand), mutate)).toThrow(/first writes.*to deeply equal/);
  });
});
