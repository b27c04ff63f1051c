import { FatalFinding, finding } from '../../../core/api/findings.ts';
import { asksForChange } from '../../../core/api/scope.ts';
import { mapComponents } from '../../../core/kubeadm/components.ts';
import { asPatchFiles, type PatchFile } from '../../../core/kubeadm/keep-edits.ts';
import { type ClusterConfiguration, configFileFor, patchesDirectoryOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { digestOf, readManifest } from '../../../core/kubeadm/manifest.ts';
import { asSelfHosted } from '../../../core/kubeadm/self-hosting.ts';
import { messageOf } from '../../../core/run/errors.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { ControlPlaneFacts, InspectedNode } from './control-plane-facts.ts';

/**
 * Recognizes kubeadm's errors about an outdated kubeadm-config, which only a person or an upgrade to an earlier minor
 * can fix.
 */
function outdatedIn(error: string, version: string) {
  const gate = /(\w+) is not a valid feature name/.exec(error)?.[1];
  if (gate)
    return finding(
      'kubeadm-config-outdated',
      gate,
      `kubeadm-config sets the feature gate ${gate}, which the kubeadm of ${version} no longer has.`,
      'Remove it from featureGates, with `kubectl -n kube-system edit configmap kubeadm-config`.',
    );
  const api = /uses an old API spec: \\?"kubeadm\.k8s\.io\/(\w+)/.exec(error)?.[1];
  if (!api) return undefined;
  return finding(
    'kubeadm-config-outdated',
    api,
    `kubeadm-config is in the API version ${api}, which the kubeadm of ${version} no longer reads.`,
    'Upgrade to an earlier minor first, which stores kubeadm-config in a newer API version.',
  );
}

/**
 * Has kubeadm render the manifests on a node. With `aside` they go to a separate folder, only to be read. The last
 * manifests rendered without it stay staged, and the run swaps those in.
 */
export async function renderOn(
  hosts: Hosts,
  { settings, isSelfHosted, intent }: ControlPlaneFacts,
  node: InspectedNode,
  configuration: ClusterConfiguration,
  more: { patches?: PatchFile[]; aside?: string } = {},
) {
  const parameters = {
    SOURCE: settings.binaries,
    VERSION: configuration.kubernetesVersion,
    CONFIG: configFileFor(node.nodeConfig, configuration),
    PATCHES: patchesDirectoryOf(settings),
    PATCH_FILES: asPatchFiles(more.patches ?? []),
    ASIDE: more.aside ?? '',
    INSTALLED: intent.kind === 'renew-certificates' || !asksForChange(intent) ? 'true' : '',
  };
  const { manifests, ...rest } = await hosts
    .run(node.host, 'render', parameters, digestOf(JSON.stringify(parameters)).slice(0, 12))
    .catch((error: unknown) => {
      const outdated = outdatedIn(messageOf(error), parameters.VERSION);
      throw outdated ? new FatalFinding(outdated) : error;
    });
  const rendered = mapComponents(node.live, (live, component) => {
    const manifest = readManifest(manifests[component] ?? '');
    return isSelfHosted && component !== 'etcd' ? asSelfHosted(manifest, live, node.addresses[0] ?? '') : manifest;
  });
  return { ...rest, rendered };
}
