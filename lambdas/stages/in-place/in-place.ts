/** ready ─> draining ─> upgrading ─> returning, and on the way back: upgrading ─> restoring */

import { restoreCriSocket } from '../../kubernetes/nodes.ts';
import { NotYet } from '../../model/errors.ts';
import { hopVersionOf } from '../../model/run.ts';
import { sameVersion } from '../../model/version.ts';
import type { Turn } from '../../model/window.ts';
import { lastWordsOf } from '../../nodes/joining.ts';
import { upgradeKubeletOn } from '../../nodes/kubelet.ts';
import { empty, hasVanished, returnToService } from '../../nodes/moves.ts';
import { nodeWith } from '../../nodes/scene.ts';
import type { Move, Stage, Strategy } from '../../nodes/strategy.ts';

const whileThere =
  (next: Move): Move =>
  async (stage, turn) =>
    hasVanished(stage, turn) ? 'dropped' : next(stage, turn);

function requireReadyAt(version: string, stage: Stage, turn: Turn) {
  const node = nodeWith(stage, turn);
  if (node?.ready && sameVersion(node.kubelet, version)) return;
  throw new NotYet(
    `expected it to be Ready at ${version}, and saw ${node ? `it ${node.ready ? 'Ready' : 'not Ready'} at ${node.kubelet}` : 'no such Node'}`,
  );
}

const upgrading: Move = async (stage, turn) => {
  // A node that has come since the plan has no record, and no edit to keep.
  await upgradeKubeletOn(stage.hosts, (await stage.records.find('node', turn.instanceId)) ?? turn, stage.run);
  requireReadyAt(hopVersionOf(stage.run), stage, turn);
  return 'returning';
};

const restoring: Move = async (stage, turn) => {
  await stage.hosts.run(turn, 'restore-kubelet', {});
  await restoreCriSocket(stage.api, (await stage.records.find('node', turn.instanceId)) ?? turn);
  requireReadyAt(turn.kubelet, stage, turn);
  return 'draining';
};

const returning = (next: 'finished' | 'dropped') =>
  whileThere((stage, turn) => returnToService(stage, turn).then(() => next));

export const IN_PLACE: Strategy = {
  begin: (_, turn) => turn,
  forward: {
    ready: whileThere((stage) => stage.requireHealth().then(() => 'draining')),
    draining: whileThere((stage, turn) => empty(stage, turn).then(() => 'upgrading')),
    upgrading: whileThere(upgrading),
    // Only a run that halted leaves this, and its plan has found the node Ready since.
    restoring: async () => 'draining',
    returning: returning('finished'),
  },
  back: {
    draining: returning('dropped'),
    upgrading: async () => 'restoring',
    restoring: whileThere(restoring),
    returning: returning('finished'),
  },
  explain: async (stage, turn) => (turn.state === 'upgrading' ? lastWordsOf(stage, turn) : ''),
};
