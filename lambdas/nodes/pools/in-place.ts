/**
 * Upgrading:          ready ─> draining ─> upgrading ─> returning, and after a failure: upgrading ─> restoring
 * In a rollback:      ready ─> draining ─> restoring ─> returning
 */

import { NotYet } from '../../../core/run/errors.ts';
import type { Turn } from '../../../core/run/pool-rollout.ts';
import { restoreCriSocket } from '../../clients/kubernetes/nodes.ts';
import { lastWordsOf } from '../joining.ts';
import { upgradeKubeletOn } from '../kubelet.ts';
import { nodeWith } from '../nodes-snapshot.ts';
import { kubeletWanted } from './outdated-nodes.ts';
import { empty, hasVanished, returnToService } from './shared-transitions.ts';
import type { Move, Stage, Strategy } from './strategy.ts';

const whileThere =
  (next: Move): Move =>
  async (stage, turn) =>
    hasVanished(stage, turn) ? 'dropped' : next(stage, turn);

function requireReadyAt(wanted: ReturnType<typeof kubeletWanted>, stage: Stage, turn: Turn) {
  const node = nodeWith(stage, turn);
  if (node?.ready && wanted.is(node.kubelet)) return;
  throw new NotYet(
    `expected it to be Ready at ${wanted.name}, and saw ${node ? `it ${node.ready ? 'Ready' : 'not Ready'} at ${node.kubelet}` : 'no such Node'}`,
  );
}

const upgrading: Move = async (stage, turn) => {
  // A node that has come since the plan has no record, and no edit to keep.
  await upgradeKubeletOn(
    stage.hosts,
    stage.api,
    (await stage.records.find('node', turn.instanceId)) ?? turn,
    stage.run,
  );
  requireReadyAt(kubeletWanted(stage.run, turn), stage, turn);
  return 'returning';
};

const restoring: Move = async (stage, turn) => {
  await stage.hosts.run(turn, 'restore-kubelet', { EARLIER: turn.reverts ? 'true' : '' });
  await restoreCriSocket(stage.api, (await stage.records.find('node', turn.instanceId)) ?? turn);
  requireReadyAt(kubeletWanted(stage.run, { reverts: true }), stage, turn);
  return turn.reverts ? 'returning' : 'draining';
};

const returning = (next: 'finished' | 'dropped') =>
  whileThere((stage, turn) => returnToService(stage, turn).then(() => next));

export const IN_PLACE: Strategy = {
  begin: (_, turn) => turn,
  forward: {
    ready: whileThere((stage) => stage.requireHealth().then(() => 'draining')),
    draining: whileThere((stage, turn) => empty(stage, turn).then(() => (turn.reverts ? 'restoring' : 'upgrading'))),
    upgrading: whileThere(upgrading),
    // An upgrade finds this only where a run halted, and its plan has found the node Ready since.
    restoring: whileThere(async (stage, turn) => (turn.reverts ? restoring(stage, turn) : 'draining')),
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
