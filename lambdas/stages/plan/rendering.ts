import { type Hosts, onEach } from '../../hosts/hosts.ts';
import { byComponent, type Component } from '../../model/components.ts';
import { configFileFor, retarget } from '../../model/kubeadm-config.ts';
import { describeSamePod, readManifest } from '../../model/manifest.ts';
import { compareVersions, tagOf } from '../../model/version.ts';
import type { Inspection } from './inspection.ts';

/** The inspection, and the manifests and images that the target kubeadm has for each control-plane node. */
export async function render(hosts: Hosts, inspection: Inspection) {
  const { request, settings, kubeadm } = inspection;
  const namedEtcdTag = request.etcdImageTag ?? settings.etcdImageTags[request.to];
  const target = retarget(kubeadm, request.to, namedEtcdTag);

  const controlPlane = await onEach(inspection.controlPlane, async (node) => {
    const CONFIG = configFileFor(node.facts, target);
    const { manifests, images } = await hosts.run(node.host, 'render', {
      SOURCE: settings.binaries,
      VERSION: request.to,
      CONFIG,
    });
    const rendered = byComponent((component) => readManifest(manifests[component]));
    const changes = (component: Component) => {
      const [live, next] = [node.live[component], rendered[component]];
      // Like kubeadm, leave alone an etcd that is newer than the target's.
      if (component === 'etcd' && compareVersions(tagOf(next.image), tagOf(live.image)) < 0) return false;
      return !describeSamePod(live, next);
    };
    return {
      ...node,
      images,
      rendered,
      next: byComponent((component) => (changes(component) ? rendered[component] : undefined)),
    };
  });
  return { ...inspection, namedEtcdTag, target, controlPlane };
}
export type Rendering = Awaited<ReturnType<typeof render>>;
