import type { Component } from '../../core/kubeadm/components.ts';
import { expectationFor } from '../../core/policy/expectation.ts';
import { tagOf } from '../../core/policy/version.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { manifestsOf, type Swap, swapKey } from '../../core/run/records.ts';
import { backupFolderOf } from '../../core/run/run.ts';
import { together } from '../../core/together.ts';
import type { InHand } from './context.ts';
import { knownDigests, withoutThoseLeftAlone } from './edits.ts';
import { requireSpare } from './gate.ts';
import { sendAhead, sendGateAhead, stepsAhead } from './send-ahead.ts';

/** The swaps that have yet to be stored: where each component's backup will be, and the hash of its pod. */
export async function observeSwaps(
  { run, records, node, direction, witness }: InHand,
  components: readonly Component[],
) {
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

export const lookBeforeEtcd = (hand: InHand) => together([requireSpare(hand), observeSwaps(hand, ['etcd'])]);

/** No manifest moves before this. */
export async function recordSwaps({ records }: InHand, swaps: Swap[]) {
  for (const swap of swaps) await records.put('swap', swapKey(swap.instanceId, swap.component), swap);
}

/** Forwards, places the staged manifests. Backwards, and for a withheld one that does not change, places the backups. */
async function swap(hand: InHand, wanted: Component[], base?: Component) {
  const components = await withoutThoseLeftAlone(hand, wanted);
  const { hosts, node, direction, certificatesDir } = hand;
  const treatmentOf = (component: Component) => {
    const { before, after } = manifestsOf(node, component);
    if (direction === 'back' || !after) return 'restore';
    return after.digest === before.digest ? 'renew' : 'upgrade';
  };
  const those = (treatment: string) => components.filter((each) => treatmentOf(each) === treatment).join(' ');
  const version = base && /\d+\.\d+\.\d+/.exec(tagOf(expectationFor(node, base, direction).image))?.[0];
  return hosts.run(node, 'swap', {
    PKI: certificatesDir,
    REISSUE: node.controlPlane.reissue ? 'apiserver' : '',
    UPGRADE: those('upgrade'),
    RENEW: those('renew'),
    RESTORE: those('restore'),
    AFTER: base ?? '',
    AFTER_VERSION: version ?? '',
    KNOWN: await knownDigests(hand),
  });
}

/**
 * The command of the step after the wait for these components travels while they start. The node carries it out the
 * moment that they are healthy, and otherwise leaves it to that step.
 */
async function sendNextAhead(hand: InHand, placed: Component[]) {
  const { node, others } = hand;
  const [wait, next, ...later] = await stepsAhead(hand);
  if (wait?.step.kind !== 'wait-for-hash' || next?.step.node?.instanceId !== node.instanceId) return;
  const { kind, components = [] } = next.step;
  // An API server's start voids a lone member's last snapshot, so that member is proven first.
  if (kind === 'swap-manifest' && (others.length > 0 || !placed.includes('etcd')))
    await sendAhead(hand, next, (ahead) => swap(ahead, components, placed[0]));
  if (kind !== 'refresh-kubelet') return;
  await together([
    sendAhead(hand, next, ({ hosts }) => hosts.run(node, 'restart-kubelet', { AFTER: placed.join(' ') })),
    sendGateAhead(hand, later),
  ]);
}

export async function placeManifests(hand: InHand, components: Component[]) {
  await swap(hand, components);
  await sendNextAhead(hand, components);
}
