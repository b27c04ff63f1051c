import { ADDONS, type ObjectGroup } from '../../../core/kubeadm/components.ts';
import { compareVersions, tagOf } from '../../../core/policy/version.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

/** The add-ons that kubeadm manages, each with its image now and after the upgrade. No add-on is ever downgraded. */
export function addonImages({ addons, controlPlane, intent }: ManifestFacts, images = controlPlane[0]?.images) {
  return ADDONS.flatMap((addon) => {
    const from = addons[addon]?.image;
    if (from === undefined || addons[addon]?.otherManager) return [];
    // kubeadm lists no image for an add-on that its configuration disables, since another tool manages that add-on.
    const offered = images?.find((image) => image.includes(`/${addon}:`)) ?? from;
    const comparison = compareVersions(tagOf(offered), tagOf(from));
    const isUpgraded = intent.configuration?.imageRepository ? comparison >= 0 : intent.to && comparison > 0;
    return [{ addon, from, to: isUpgraded ? offered : from }];
  });
}

export const upgradedAddons = (facts: ManifestFacts) => addonImages(facts).filter(({ from, to }) => from !== to);

/** Whether a hop writes a group of API objects: always kubeadm's configuration, and an add-on only if it is upgraded. */
export const isGroupUpdated = (facts: ManifestFacts, group: ObjectGroup) =>
  group === 'configuration' || upgradedAddons(facts).some(({ addon }) => addon === group);
