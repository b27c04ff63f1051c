/**
 * Upgrading:          ready ─> draining ─> upgrading ─> returning ─> calling-hooks
 * After a failure:                         upgrading ─> restoring
 * In a rollback:      ready ─> draining ─> restoring ─> returning ─> calling-hooks
 */

import { hooksAt } from '../../../core/api/hooks.ts';
import { secondsSince } from '../../../core/duration.ts';
import { sameVersion } from '../../../core/policy/version.ts';
import { NotYet } from '../../../core/run/errors.ts';
import type { NodeUpgrade } from '../../../core/run/pool-rollout.ts';
import { restoreCriSocket } from '../../clients/kubernetes/nodes.ts';
import { findNodeByUid } from '../context.ts';
import { kubeletLogOf } from '../joining.ts';
import { describeReadiness, upgradeKubeletOn } from '../kubelet.ts';
import type { WantedKubelet } from './outdated-nodes.ts';
import { callHooksFor, drainAndDeregister, isOldNodeGone, returnToService } from './shared-transitions.ts';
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

/** A Node's status may be that of the kubelet from before the restart, and only a new version would show that it is not. */
const STATUS_SECONDS = 15;

function requireFreshStatus(upgrade: NodeUpgrade) {
  upgrade.restartedAt ??= new Date().toISOString();
  if (secondsSince(upgrade.restartedAt) < STATUS_SECONDS) throw new NotYet('the restarted kubelet has yet to report');
}

const ready: Transition = async (context, upgrade) => {
  await context.requireHealth();
  await callHooksFor(context, 'before-drain', upgrade);
  return 'draining';
};

const upgrading: Transition = async (context, upgrade) => {
  await upgradeKubeletOn(context.hosts, context.api, await recordOf(context, upgrade), context.run);
  const wanted = context.goal.kubelet(upgrade);
  if (wanted.is(upgrade.kubelet)) requireFreshStatus(upgrade);
  requireReadyAt(wanted, context, upgrade);
  return 'returning';
};

const restoring: Transition = async (context, upgrade) => {
  await context.hosts.run(upgrade, 'restore-kubelet', { EARLIER: upgrade.reverts ? 'true' : '' });
  await restoreCriSocket(context.api, await recordOf(context, upgrade));
  const asBefore = { is: (version: string) => sameVersion(version, upgrade.kubelet), name: upgrade.kubelet };
  requireReadyAt(upgrade.reverts ? context.goal.kubelet(upgrade) : asBefore, context, upgrade);
  return upgrade.reverts ? 'returning' : 'draining';
};

const returning = unlessNodeGone(async (context, upgrade) => {
  await returnToService(context, upgrade);
  return hooksAt(context.run.settings, 'after-node-ready', context.step.pool).length > 0 ? 'calling-hooks' : 'finished';
});

export const IN_PLACE: Strategy = {
  begin: (_, upgrade) => upgrade,
  forward: {
    ready: unlessNodeGone(ready),
    draining: unlessNodeGone((context, upgrade) =>
      drainAndDeregister(context, upgrade).then(() => (upgrade.reverts ? 'restoring' : 'upgrading')),
    ),
    upgrading: unlessNodeGone(upgrading),
    // An upgrade meets this state only after a run halted in it, and a new plan has since found the node Ready.
    restoring: unlessNodeGone(async (context, upgrade) => (upgrade.reverts ? restoring(context, upgrade) : 'draining')),
    returning,
    'calling-hooks': unlessNodeGone((context, upgrade) =>
      callHooksFor(context, 'after-node-ready', upgrade).then(() => 'finished'),
    ),
  },
  back: {
    draining: (context, upgrade) => returnToService(context, upgrade).then(() => 'dropped'),
    upgrading: async () => 'restoring',
    restoring: unlessNodeGone(restoring),
    returning,
    // The node stays upgraded, and a resume calls its hooks.
    'calling-hooks': async ({ run }) => (run.outcome?.state === 'parked' ? 'kept' : 'finished'),
  },
  explain: async (context, upgrade) => (upgrade.state === 'upgrading' ? kubeletLogOf(context, upgrade) : ''),
};
