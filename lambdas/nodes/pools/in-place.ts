/**
 * Upgrading:          ready ─> draining ─> upgrading ─> returning, and after a failure: upgrading ─> restoring
 * In a rollback:      ready ─> draining ─> restoring ─> returning
 */

import { NotYet } from '../../../core/run/errors.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import { restoreCriSocket } from '../../clients/kubernetes/nodes.ts';
import { findNodeByUid } from '../context.ts';
import { kubeletLogOf } from '../joining.ts';
import { describeReadiness, upgradeKubeletOn } from '../kubelet.ts';
import { kubeletWanted, type WantedKubelet } from './outdated-nodes.ts';
import { drainAndDeregister, isOldNodeGone, returnToService } from './shared-transitions.ts';
import type { PoolContext, Strategy, Transition } from './strategy.ts';

const unlessNodeGone =
  (next: Transition): Transition =>
  async (context, upgrade) =>
    isOldNodeGone(context, upgrade) ? 'dropped' : next(context, upgrade);

function requireReadyAt(wanted: WantedKubelet, context: PoolContext, upgrade: NodeUpgrade) {
  const node = findNodeByUid(context, upgrade);
  if (node?.ready && wanted.is(node.kubelet)) return;
  throw new NotYet(`expected the Node to be Ready at ${wanted.name}, and saw ${describeReadiness(node)}`);
}

/** A node that joined after the plan has no record, and so no hand edits to keep. */
const recordOf = async ({ records }: PoolContext, upgrade: NodeUpgrade) =>
  (await records.find('node', upgrade.instanceId)) ?? upgrade;

const upgrading: Transition = async (context, upgrade) => {
  await upgradeKubeletOn(context.hosts, context.api, await recordOf(context, upgrade), context.run);
  requireReadyAt(kubeletWanted(context.run, upgrade), context, upgrade);
  return 'returning';
};

const restoring: Transition = async (context, upgrade) => {
  await context.hosts.run(upgrade, 'restore-kubelet', { EARLIER: upgrade.reverts ? 'true' : '' });
  await restoreCriSocket(context.api, await recordOf(context, upgrade));
  requireReadyAt(kubeletWanted(context.run, { reverts: true }), context, upgrade);
  return upgrade.reverts ? 'returning' : 'draining';
};

const returning = (next: 'finished' | 'dropped') =>
  unlessNodeGone((context, upgrade) => returnToService(context, upgrade).then(() => next));

export const IN_PLACE: Strategy = {
  begin: (_, upgrade) => upgrade,
  forward: {
    ready: unlessNodeGone((context) => context.requireHealth().then(() => 'draining')),
    draining: unlessNodeGone((context, upgrade) =>
      drainAndDeregister(context, upgrade).then(() => (upgrade.reverts ? 'restoring' : 'upgrading')),
    ),
    upgrading: unlessNodeGone(upgrading),
    // An upgrade meets this state only after a run halted in it, and a new plan has since found the node Ready.
    restoring: unlessNodeGone(async (context, upgrade) => (upgrade.reverts ? restoring(context, upgrade) : 'draining')),
    returning: returning('finished'),
  },
  back: {
    draining: returning('dropped'),
    upgrading: async () => 'restoring',
    restoring: unlessNodeGone(restoring),
    returning: returning('finished'),
  },
  explain: async (context, upgrade) => (upgrade.state === 'upgrading' ? kubeletLogOf(context, upgrade) : ''),
};
