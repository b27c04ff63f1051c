import { ADDONS } from '../../../core/kubeadm/components.ts';
import { compareVersions, tagOf } from '../../../core/policy/version.ts';
import type { Rendering } from './rendered-manifests.ts';

/** The add-ons that the cluster has from kubeadm, each with the image that it is to end with. None is ever downgraded. */
export function addonImages({ addons, controlPlane, intent }: Rendering, images = controlPlane[0]?.images) {
  return ADDONS.flatMap((addon) => {
    const from = addons[addon]?.image;
    if (from === undefined || addons[addon]?.otherManager) return [];
    // kubeadm lists no image for an add-on that its configuration disables: that one is somebody else's.
    const offered = images?.find((image) => image.includes(`/${addon}:`)) ?? from;
    const lead = compareVersions(tagOf(offered), tagOf(from));
    const moves = intent.configuration?.imageRepository ? lead >= 0 : intent.to && lead > 0;
    return [{ addon, from, to: moves ? offered : from }];
  });
}
