/** A rollback keeps the edits that somebody made to a manifest after replank placed it. */

import { stringify } from 'yaml';
import { listNames } from '../../core/api/findings.ts';
import { awaitAll } from '../../core/await-all.ts';
import { base64 } from '../../core/base64.ts';
import { CONTROLLERS, type Component, entriesOf } from '../../core/kubeadm/components.ts';
import { flagsToProbe, formatFlag } from '../../core/kubeadm/flags.ts';
import { digestOf, KUBERNETES_YAML, readManifest } from '../../core/kubeadm/manifest.ts';
import { merge } from '../../core/kubeadm/merging.ts';
import { ERRORS, ignoring, NotYet, StepFailed } from '../../core/run/errors.ts';
import { manifestsOf, swapKey } from '../../core/run/records.ts';
import { encodeList } from '../../ssm/operations.ts';
import type { ControlPlaneContext } from './context.ts';

function readEdited(text: string, file: string) {
  try {
    return readManifest(text);
  } catch {
    throw new StepFailed(
      `${file} has been edited, and is no longer a pod. Repair it or put its backup in place, and roll back again.`,
    );
  }
}

/** Returns the backed-up manifest, merged with the edits that were made since the upgrade. */
async function mergedManifest({ hosts, node }: ControlPlaneContext, component: Component, edited: string) {
  const { before, after = before } = manifestsOf(node, component);
  const file = `The manifest of ${component} on ${node.name}`;
  const digests = [before.digest, after.digest, edited];
  const texts = await hosts.run(node, 'read-manifests', { COMPONENTS: component, KNOWN: digests.join(' ') });
  const [old, upgraded, live] = digests.map((digest) => texts[digest]);
  if (!live) throw new NotYet(`${file} changed while it was being read`);
  const current = readEdited(live, file);
  // The run never changed this manifest, or somebody has already put the old image back.
  if (before.digest === after.digest || (current.image === before.image && current.image !== after.image)) return live;
  if (!old || !upgraded)
    throw new StepFailed(
      `${file} has been edited, and the node no longer has the copies to compare it with. Put the old version in place by hand, and roll back again.`,
    );
  // The rollback is there to change the image, so another build of the new version does not count as an edit.
  const withUpgradedImage = readManifest(live.replace(current.image, () => after.image));
  const { merged } = merge(readManifest(upgraded).pod, readManifest(old).pod, withUpgradedImage.pod);
  const text = stringify(merged, KUBERNETES_YAML);
  const { image, allFlags } = readManifest(text);
  const flags = flagsToProbe(allFlags);
  const probe = {
    CRI_SOCKET: node.controlPlane.criSocket ?? '',
    COMPONENTS: component,
    IMAGES: image,
    WORDS: encodeList(flags.map(formatFlag)),
  };
  const answer = await hosts.run(node, 'probe-image', probe, edited.slice(0, 12));
  const rejected = flags.filter((_, index) => 'rejections' in answer && answer.rejections?.[index] !== undefined);
  if (rejected.length === 0) return text;
  throw new StepFailed(
    `${file} has been edited, and ${image} rejects ${listNames(rejected.map(([name]) => `--${name}`))}. Remove those flags, and roll back again.`,
  );
}

/**
 * In a rollback, stores a merged manifest on the node for each edited component. Call it before any of the components
 * is stopped, because the node refuses to replace a manifest whose digest was not recorded here.
 */
export async function keepEdits(context: ControlPlaneContext, components: readonly Component[]) {
  const { hosts, records, node, direction, readStatus } = context;
  if (direction === 'forward') return undefined;
  const [seen, swaps] = await awaitAll([readStatus([...components]), records.list('swap', node.instanceId)]);
  const optional = await optionalComponents(context);
  const kept = [];
  for (const swap of swaps.filter(({ component }) => components.includes(component))) {
    const { component, edited } = swap;
    const { before, after = before } = manifestsOf(node, component);
    const digest = seen[component]?.manifest ?? '';
    const isUnedited = [before.digest, after.digest].includes(digest);
    if (['', edited?.digest, edited?.merged.digest].includes(digest) || (isUnedited && !edited)) continue;
    const isOptional = optional.includes(component);
    const merging = isUnedited ? Promise.resolve('') : mergedManifest(context, component, digest);
    const text = await (isOptional ? merging.catch(ignoring(ERRORS.stepFailed)) : merging);
    if (text === undefined) continue;
    await hosts.run(
      node,
      'store-merged-manifest',
      { COMPONENTS: component, MANIFEST: base64(text) },
      digest.slice(0, 12),
    );
    const merged = text ? { image: readManifest(text).image, digest: digestOf(text) } : undefined;
    await records.put('swap', swapKey(node.instanceId, component), { ...swap, edited: merged && { digest, merged } });
    if (merged) kept.push(component);
  }
  return kept.length > 0 ? `kept the edits to ${kept.join(', ')}` : undefined;
}

/** During an API outage, a controller that cannot be rolled back is skipped, so that it does not keep the API down. */
export async function optionalComponents({ records, run, direction }: ControlPlaneContext) {
  const segment = direction === 'back' ? await records.find('turn', String(run.position.leg)) : undefined;
  return segment?.recoversWithout ? CONTROLLERS : [];
}

export async function withoutSkipped({ records, run, node, direction }: ControlPlaneContext, components: Component[]) {
  const swaps = direction === 'back' ? await records.swaps(node.instanceId) : [];
  return components.filter(
    (each) => !swaps.some(({ component, leftAloneIn }) => component === each && leftAloneIn === run.position.leg),
  );
}

/** The digests of the manifests that replank has seen on a node. The node replaces only a manifest among these. */
export async function knownDigests({ records, node, direction }: ControlPlaneContext) {
  const planned = entriesOf(node.controlPlane.manifests).flatMap(([, { before, after }]) => [before, after]);
  const swaps = direction === 'back' ? await records.list('swap', node.instanceId) : [];
  const edits = swaps.flatMap(({ edited }) => [edited, edited?.merged]);
  return [...planned, ...edits].flatMap((manifest) => manifest?.digest ?? []).join(' ');
}
