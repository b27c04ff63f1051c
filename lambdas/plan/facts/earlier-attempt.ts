import { entryOf } from '../../../core/kubeadm/components.ts';
import { EMULATED_VERSION_FLAG } from '../../../core/kubeadm/hop-configuration.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { sameVersion, tagOf } from '../../../core/policy/version.ts';
import { type ControlPlaneNode, type Swap, swapKey } from '../../../core/run/records.ts';
import { type Run, withPointOfNoReturn } from '../../../core/run/run.ts';
import { swapStatusOf } from '../../../core/run/swap-status.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

/** What a plan takes over from the earlier attempts of a resumed run. */
export interface EarlierAttempt {
  /** The manifest backups can still be used for a rollback. A new hop makes its own backups, so it always can. */
  isReversible: boolean;
  noReturn: Run['noReturn'];
  /** The earlier records of the nodes whose etcd stays upgraded. */
  earlier: ControlPlaneNode[];
  /** The instances whose static pods an earlier attempt may have restarted with their kubelet. */
  restartedWithKubelet: string[];
  /** By swap key: the manifests that stay swapped, each with the manifest that a rollback restores. */
  manifests: Map<string, ControlPlaneNode['controlPlane']['manifests']['etcd']>;
  /** The earlier swaps by key. Those that this attempt does not take over are marked as undone. */
  swaps: [string, Swap][];
}

/** The part of a manifest that is stored in a node's record. */
export const manifestReference = ({ image, digest, flags }: Manifest) => ({
  image,
  digest,
  emulates: /1\.\d+/.exec(flags.get(EMULATED_VERSION_FLAG) ?? '')?.[0],
});

/** Why a change made outside the run keeps the components that the run has upgraded from being rolled back. */
function whySuperseded({ kubeadm, nodes, hop: { to } }: ManifestFacts, isDiverged: boolean, changesVersion: boolean) {
  if (isDiverged) return 'an upgraded manifest, or the configuration that it comes from, was changed by hand.';
  const isRestAtTarget =
    sameVersion(kubeadm.kubernetesVersion, to) || nodes.some(({ kubelet }) => sameVersion(kubelet, to));
  return isRestAtTarget && changesVersion ? "kubeadm's configuration or a kubelet is at the target." : undefined;
}

export async function readEarlierAttempt({ run, records }: StepContext, facts: ManifestFacts): Promise<EarlierAttempt> {
  const [earlier, swaps] = await Promise.all([records.controlPlane(), records.swaps()]);
  const found = swaps.map((swap) => {
    const { instanceId, component } = swap;
    const before = earlier.find((each) => each.instanceId === instanceId)?.controlPlane.manifests[component]?.before;
    const node = facts.controlPlane.find(({ instance }) => instance.id === instanceId);
    const key = swapKey(instanceId, component);
    if (!before || !node) return { key, swap, status: 'undone' };
    const after = manifestReference(entryOf(node.rendered, component));
    const hashAfter = facts.daemonSets.has(component) ? swap.hashAfter : facts.mirrorOf(node.name, component)?.hash;
    // A kubelet upgrade changes a static pod's hash, so the hash is read again.
    return {
      key,
      swap: { ...swap, hashAfter, edited: undefined },
      status: swapStatusOf(before, entryOf(node.live, component), after),
      manifests: { before, after, placed: true },
    };
  });
  const isDiverged = found.some(({ status }) => status === 'diverged');
  const changesVersion = found.some(
    ({ status, swap, manifests }) =>
      status === 'placed' &&
      swap.component !== 'etcd' &&
      !sameVersion(tagOf(manifests?.before.image ?? ''), facts.hop.to),
  );
  const superseded = facts.previousHop
    ? `it went on from ${describeHop(facts.previousHop)}.`
    : whySuperseded(facts, isDiverged, changesVersion);
  const noReturn = superseded ? withPointOfNoReturn(run, 'cluster', superseded) : run.noReturn;
  // Past the point of no return, if an API server restarts again and fails, it must be rolled back to its live manifest
  // and no further. The backups then no longer hold the manifests from the start of the hop.
  const restarts = facts.controlPlane.some(({ next }) => next.etcd ?? next['kube-apiserver']);
  const isReversible =
    !noReturn.cluster ||
    Boolean(run.noReturn.cluster && run.hasOldManifests && !facts.previousHop && !restarts && !isDiverged);
  const kept = found.filter(({ status }) => status === 'placed' && isReversible);
  return {
    isReversible: isReversible || facts.previousHop !== undefined,
    noReturn,
    earlier: earlier.filter(({ instanceId }) => kept.some(({ key }) => key === swapKey(instanceId, 'etcd'))),
    restartedWithKubelet: earlier.flatMap(({ instanceId, controlPlane }) =>
      controlPlane.keepsStaticPods ? [] : instanceId,
    ),
    manifests: new Map(kept.map(({ key, manifests }) => [key, manifests])),
    swaps: found.map((each): [string, Swap] => [each.key, { ...each.swap, undone: !kept.includes(each) }]),
  };
}
