import { DeadEnd, finding } from '../../../core/api/findings.ts';
import { mapComponents } from '../../../core/kubeadm/components.ts';
import type { PatchFile } from '../../../core/kubeadm/keep-edits.ts';
import { asPatchFiles } from '../../../core/kubeadm/keep-edits.ts';
import type { ClusterConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { configFileFor, patchesOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { digestOf, readManifest } from '../../../core/kubeadm/manifest.ts';
import { asSelfHosted } from '../../../core/kubeadm/self-hosting.ts';
import { messageOf } from '../../../core/run/errors.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { InspectedNode, Inspection } from './control-plane-facts.ts';

/** kubeadm's own words for a configuration that has outlived its version, which only a person or an earlier run can change. */
function outdatedIn(said: string, version: string) {
  const gate = /(\w+) is not a valid feature name/.exec(said)?.[1];
  if (gate)
    return finding(
      'kubeadm-config-outdated',
      gate,
      `kubeadm-config sets this feature gate, which the kubeadm of ${version} no longer has.`,
      'Remove it from featureGates, with `kubectl -n kube-system edit configmap kubeadm-config`.',
    );
  const api = /uses an old API spec: \\?"kubeadm\.k8s\.io\/(\w+)/.exec(said)?.[1];
  return (
    api &&
    finding(
      'kubeadm-config-outdated',
      api,
      `kubeadm-config is in this API version, which the kubeadm of ${version} no longer reads.`,
      'Upgrade to an earlier minor first, which stores it in a newer one.',
    )
  );
}

/** The last rendering that is not `aside` is the one that stays staged, and is swapped in. */
export async function renderOn(
  hosts: Hosts,
  { settings, isSelfHosted: isHosted }: Inspection,
  node: InspectedNode,
  configuration: ClusterConfiguration,
  more: { patches?: PatchFile[]; aside?: string } = {},
) {
  const parameters = {
    SOURCE: settings.binaries,
    VERSION: configuration.kubernetesVersion,
    CONFIG: configFileFor(node.facts, configuration),
    PATCHES: patchesOf(settings),
    PATCH_FILES: asPatchFiles(more.patches ?? []),
    ASIDE: more.aside ?? '',
  };
  const { manifests, ...rest } = await hosts
    .run(node.host, 'render', parameters, digestOf(JSON.stringify(parameters)).slice(0, 12))
    .catch((error: unknown) => {
      const outdated = outdatedIn(messageOf(error), parameters.VERSION);
      throw outdated ? new DeadEnd(outdated) : error;
    });
  const rendered = mapComponents(node.live, (live, component) => {
    const manifest = readManifest(manifests[component] ?? '');
    return isHosted && component !== 'etcd' ? asSelfHosted(manifest, live, node.addresses[0] ?? '') : manifest;
  });
  return { ...rest, rendered };
}
