import { entryOf } from '../../../core/kubeadm/components.ts';
import { EMULATION } from '../../../core/kubeadm/hop-configuration.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { sameVersion, tagOf } from '../../../core/policy/version.ts';
import { type Swap, swapKey } from '../../../core/run/records.ts';
import { pastNoReturn } from '../../../core/run/run.ts';
import { fateOf } from '../../../core/run/swap-status.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { Rendering } from './rendered-manifests.ts';

export const gist = ({ image, digest, flags }: Manifest) => ({
  image,
  digest,
  emulates: /1\.\d+/.exec(flags.get(EMULATION) ?? '')?.[0],
});

/** Why components that the run has upgraded can no longer go back, although it has committed nothing itself. */
function whyOutrun({ kubeadm, nodes, hop: { to } }: Rendering, fates: string[], movesVersion: boolean) {
  if (fates.includes('diverged'))
    return 'an upgraded manifest, or the configuration that it comes from, was changed by hand.';
  const isFollowed =
    sameVersion(kubeadm.kubernetesVersion, to) || nodes.some(({ kubelet }) => sameVersion(kubelet, to));
  return isFollowed && movesVersion ? "kubeadm's configuration or a kubelet is at the target." : undefined;
}

/** What a plan takes over from the run's earlier attempts, in the light of what it has just seen. */
export async function inherit({ run, records }: StepContext, rendering: Rendering) {
  const [earlier, swaps] = await Promise.all([records.controlPlane(), records.swaps()]);
  const found = swaps.map((swap) => {
    const { instanceId, component } = swap;
    const before = earlier.find((each) => each.instanceId === instanceId)?.controlPlane.manifests[component]?.before;
    const node = rendering.controlPlane.find(({ instance }) => instance.id === instanceId);
    const key = swapKey(instanceId, component);
    if (!before || !node) return { key, swap, fate: 'undone' };
    const after = gist(entryOf(node.rendered, component));
    const hashAfter = rendering.daemonSets.has(component)
      ? swap.hashAfter
      : rendering.mirrorOf(node.name, component)?.hash;
    // A kubelet's upgrade gives a pod another hash.
    return {
      key,
      swap: { ...swap, hashAfter, edited: undefined },
      fate: fateOf(before, entryOf(node.live, component), after),
      manifests: { before, after, placed: true },
    };
  });
  const outrun = rendering.passed
    ? `it went on from ${describeHop(rendering.passed)}.`
    : whyOutrun(
        rendering,
        found.map(({ fate }) => fate),
        found.some(
          ({ fate, swap, manifests }) =>
            fate === 'placed' &&
            swap.component !== 'etcd' &&
            !sameVersion(tagOf(manifests?.before.image ?? ''), rendering.hop.to),
        ),
      );
  const noReturn = outrun ? pastNoReturn(run, 'cluster', outrun) : run.noReturn;
  // Past the point of no return, a failure on a node whose API server restarts once more must go back to what is live,
  // and no further. Its backups then no longer lead to where the hop began.
  const restarts = rendering.controlPlane.some(({ next }) => next.etcd ?? next['kube-apiserver']);
  const isDiverged = found.some(({ fate }) => fate === 'diverged');
  const isReversible =
    !noReturn.cluster ||
    Boolean(run.noReturn.cluster && run.hasOldManifests && !rendering.passed && !restarts && !isDiverged);
  const carried = found.filter(({ fate }) => fate === 'placed' && isReversible);
  return {
    /** A new hop begins with backups of its own. */
    isReversible: isReversible || rendering.passed !== undefined,
    noReturn,
    /** The nodes whose etcd stays upgraded, as they were on record. */
    earlier: earlier.filter(({ instanceId }) => carried.some(({ key }) => key === swapKey(instanceId, 'etcd'))),
    manifests: new Map(carried.map(({ key, manifests }) => [key, manifests])),
    swaps: found.map((each): [string, Swap] => [each.key, { ...each.swap, undone: !carried.includes(each) }]),
  };
}
export type Inheritance = Awaited<ReturnType<typeof inherit>>;
