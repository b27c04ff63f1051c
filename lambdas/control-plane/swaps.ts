import type { Component } from '../model/components.ts';
import { NotYet, StepFailed } from '../model/errors.ts';
import { expectationFor } from '../model/expectation.ts';
import { manifestsOf, type Swap, swapKey } from '../model/records.ts';
import { backupFolderOf } from '../model/run.ts';
import { tagOf } from '../model/version.ts';
import { stepAhead } from '../stage/step.ts';
import type { InHand } from './member.ts';

/** The swaps that have yet to be stored: where each component's backup will be, and the hash of its pod. */
export async function observeSwaps({ run, records, node, direction, witness }: InHand, components: Component[]) {
  if (direction === 'back') return [];
  const recorded = await records.swaps(node.instanceId);
  const missing = components.filter((each) => !recorded.some(({ component }) => component === each));
  if (missing.length === 0) return [];

  const seen = await witness(missing);
  return missing.map((component): Swap => {
    const { hash, healthy, manifest } = seen[component] ?? {};
    if (manifest !== manifestsOf(node, component).before.digest) {
      throw new StepFailed(`The manifest of ${component} on ${node.name} was changed after the plan. Plan again.`);
    }
    if (!hash || !healthy) throw new NotYet(`${component} on ${node.name} is not healthy before its swap`);
    const backup = `${backupFolderOf(run)}/manifests/${component}.yaml`;
    return { instanceId: node.instanceId, component, backup, hashBefore: hash };
  });
}

/** No manifest moves before this. */
export async function recordSwaps({ records }: InHand, swaps: Swap[]) {
  for (const swap of swaps) await records.put('swap', swapKey(swap.instanceId, swap.component), swap);
}

/** Forwards, the staged manifests. Backwards, and for a withheld one that does not change, the backups. */
function swapOf({ node, direction, certificatesDir }: InHand, components: Component[]) {
  const treatmentOf = (component: Component) => {
    const { before, after } = manifestsOf(node, component);
    if (direction === 'back' || !after) return 'restore';
    return after.digest === before.digest ? 'renew' : 'upgrade';
  };
  const those = (treatment: string) => components.filter((each) => treatmentOf(each) === treatment).join(' ');
  return {
    ...{ PKI: certificatesDir, REISSUE: node.controlPlane.reissue ? 'apiserver' : '' },
    ...{ UPGRADE: those('upgrade'), RENEW: those('renew'), RESTORE: those('restore') },
  };
}

/**
 * Sends the command of the step that follows the wait for these components, so that it travels while they start. The
 * node carries it out the moment that they are healthy, and otherwise leaves it to that step.
 */
async function sendNextAhead(hand: InHand, placed: Component[]) {
  const { hosts, node, others, direction } = hand;
  const [wait, next] = await Promise.all([stepAhead(hand, 1), stepAhead(hand, 2)]);
  if (wait?.kind !== 'wait-for-hash' || next?.node?.instanceId !== node.instanceId) return;
  const AFTER = placed.join(' ');
  if (next.kind === 'refresh-kubelet') return hosts.ahead(2).start(node, 'restart-kubelet', { AFTER });
  const [base] = placed;
  // An API server's start voids a lone member's last snapshot, so that member is proven first.
  if (next.kind !== 'swap-manifest' || !base || (base === 'etcd' && others.length === 0)) return;
  const AFTER_VERSION = /\d+\.\d+\.\d+/.exec(tagOf(expectationFor(node, base, direction).image))?.[0] ?? '';
  return hosts.ahead(2).start(node, 'swap', { ...swapOf(hand, next.components ?? []), AFTER, AFTER_VERSION });
}

export async function placeManifests(hand: InHand, components: Component[]) {
  await hand.hosts.run(hand.node, 'swap', swapOf(hand, components));
  await sendNextAhead(hand, components);
}
