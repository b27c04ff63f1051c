import { awaitAll } from '../../core/await-all.ts';
import type { Component } from '../../core/kubeadm/components.ts';
import { expectationFor } from '../../core/policy/expectation.ts';
import { tagOf } from '../../core/policy/version.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { manifestsOf, type Swap, swapKey } from '../../core/run/records.ts';
import { backupFolderOf } from '../../core/run/run.ts';
import type { ControlPlaneContext } from './context.ts';
import { stopForwarding } from './in-place/forwarding.ts';
import { knownDigests, withoutSkipped } from './manifest-edits.ts';
import { requireSafeToStop } from './safety-checks.ts';
import { sendAhead, sendChecksAhead, stepsAhead } from './send-ahead.ts';

/** Returns the swaps that are not stored yet, each with the path of its backup and the current hash of its pod. */
export async function observeSwaps(
  { run, records, node, direction, readStatus }: ControlPlaneContext,
  components: readonly Component[],
) {
  if (direction === 'back') return [];
  const recorded = await records.swaps(node.instanceId);
  const missing = components.filter((each) => !recorded.some(({ component }) => component === each));
  if (missing.length === 0) return [];

  const seen = await readStatus(missing);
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

export const checkBeforeEtcdSwap = (context: ControlPlaneContext) =>
  awaitAll([requireSafeToStop(context), observeSwaps(context, ['etcd'])]);

/** The swaps must be stored before any manifest is moved. */
export async function recordSwaps({ records }: ControlPlaneContext, swaps: Swap[]) {
  for (const swap of swaps) await records.put('swap', swapKey(swap.instanceId, swap.component), swap);
}

/**
 * An upgrade places the staged manifests. The backups are placed in a rollback, and for a component that was stopped
 * but does not change. With `base`, the node first waits for that component to be healthy.
 */
async function swap(context: ControlPlaneContext, wanted: Component[], base?: Component) {
  const components = await withoutSkipped(context, wanted);
  const { hosts, node, direction, certificatesDir } = context;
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
    KNOWN: await knownDigests(context),
  });
}

/**
 * While the placed components start, sends the command of the step that follows the wait for them. The node runs the
 * command as soon as the components are healthy, and otherwise leaves the work to that step.
 */
async function sendNextAhead(context: ControlPlaneContext, placed: Component[]) {
  const { node, others } = context;
  const [wait, next, ...later] = await stepsAhead(context);
  if (wait?.step.kind !== 'wait-for-hash' || next?.step.node?.instanceId !== node.instanceId) return;
  const { kind, components = [] } = next.step;
  // Starting the API server invalidates the snapshot of a single etcd member, so that member is verified first.
  if (kind === 'swap-manifest' && (others.length > 0 || !placed.includes('etcd')))
    await sendAhead(context, next, (ahead) => swap(ahead, components, placed[0]));
  if (kind !== 'refresh-kubelet') return;
  await awaitAll([
    sendAhead(context, next, ({ hosts }) => hosts.run(node, 'restart-kubelet', { AFTER: placed.join(' ') })),
    node.forwarding &&
      later[0]?.step.kind === 'rejoin-balancer' &&
      context.direction === 'forward' &&
      sendAhead(context, later[0], (ahead) => stopForwarding(ahead, ['kube-apiserver'])),
    sendChecksAhead(context, later),
  ]);
}

export async function placeManifests(context: ControlPlaneContext, components: Component[]) {
  await swap(context, components);
  await sendNextAhead(context, components);
}
