import type { Intent } from '../../../core/api/request.ts';
import {
  type Component,
  componentsIn,
  entryOf,
  mapComponents,
  type PerComponent,
} from '../../../core/kubeadm/components.ts';
import { editsIn, kubeletSettingsOf, pendingIn, type Setting, settingsOf } from '../../../core/kubeadm/edits.ts';
import { tlsFlagsOf } from '../../../core/kubeadm/etcd-tls.ts';
import { EMULATION } from '../../../core/kubeadm/hop-configuration.ts';
import { choiceFor, keepShared, type PatchFile, patchesFor } from '../../../core/kubeadm/keep-edits.ts';
import type { ClusterConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { effectiveSettings } from '../../../core/kubeadm/kubelet-configuration.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { changeOf } from '../../../core/kubeadm/reconfiguring.ts';
import type { Inspection } from './control-plane-facts.ts';
import type { Examined } from './host-facts.ts';

export interface Edited {
  edits: Setting[];
  pending: Setting[];
  choice?: 'keep' | 'drop';
}

type Manifests = PerComponent<Manifest>;

/** What the request or a hop itself sets or removes is not lost by accident. */
function isRequested(
  setting: Setting,
  { intent: { configuration, reversible }, movesToTls }: Inspection,
  component: Component,
) {
  const { extraArgs = {}, extraVolumes = {}, imageRepository } = changeOf(configuration, component) ?? {};
  const managed = [...(reversible ? [EMULATION] : []), ...(movesToTls ? tlsFlagsOf(component) : [])];
  if (setting.kind === 'flag') return Object.hasOwn(extraArgs, setting.flag) || managed.includes(setting.flag);
  if (setting.kind === 'image') return Boolean(imageRepository ?? configuration?.imageRepository);
  return setting.kind === 'mount' && Object.hasOwn(extraVolumes, (setting.value as { name: string }).name);
}

/** `current` is what the kubeadm of the live version generates, and `plain` what the node would get with no edit kept. */
export const manifestEdits = (
  inspection: Inspection,
  name: string,
  live: Manifests,
  current: Manifests | undefined,
  plain: Manifests,
) =>
  mapComponents(live, (_, component): Edited => {
    const settingsIn = (manifests: Manifests) => settingsOf(entryOf(manifests, component));
    const lists = [settingsIn(live), settingsIn(current ?? live), settingsIn(plain)] as const;
    const unasked = (settings: Setting[]) => settings.filter((each) => !isRequested(each, inspection, component));
    // A DaemonSet's template never had the labels of kubeadm's static pod, so nobody has removed them.
    const isHosted = inspection.isSelfHosted && component !== 'etcd';
    return {
      edits: unasked(editsIn(...lists)),
      pending: unasked(pendingIn(...lists)).filter(({ name }) => !(isHosted && name.startsWith('metadata.labels.'))),
      choice: choiceFor(inspection.intent, name, component),
    };
  });

const keptOf = (edited?: Edited) => (edited?.choice === 'keep' ? edited.edits : []);

/** The configuration and each node's patches with which kubeadm renders the edits that are kept. */
export function keepManifestEdits(
  asked: ClusterConfiguration,
  nodes: { name: string; addresses: string[]; edited: PerComponent<Edited>; plain: Manifests }[],
  stamp: string,
) {
  let target = asked;
  const patches = nodes.map((): PatchFile[] => []);
  for (const component of nodes[0] ? componentsIn(nodes[0].plain) : []) {
    const { configuration, left } = keepShared(
      target,
      component,
      nodes.map(({ edited }) => keptOf(edited[component])),
      nodes.flatMap(({ name, addresses }) => [name, ...addresses]),
    );
    target = configuration;
    for (const [index, { plain }] of nodes.entries()) {
      patches[index]?.push(...patchesFor(component, left[index] ?? [], settingsOf(entryOf(plain, component)), stamp));
    }
  }
  return { target, patches };
}

export function kubeletEdits({ name, liveConfig, generatedConfig }: Examined['examined'][number], intent: Intent) {
  if (!liveConfig || !generatedConfig) return undefined;
  try {
    const [live, generated] = [kubeletSettingsOf(liveConfig), kubeletSettingsOf(generatedConfig)];
    const edited: Edited = {
      edits: editsIn(live, generated, generated),
      pending: pendingIn(live, generated, generated),
      choice: choiceFor(intent, name, 'kubelet'),
    };
    return { edited, settings: [...generated, ...keptOf(edited)] };
  } catch {
    return undefined;
  }
}

/** The kubelets that are upgraded in place, each with the settings that it is to have. A kept edit is a patch on its node. */
export const kubeletsOf = ({ examined, intent }: Pick<Examined, 'examined' | 'intent'>, stamp: string) =>
  examined
    .filter(({ rolls }) => rolls)
    .map((node) => {
      const { edited, settings = [] } = kubeletEdits(node, intent) ?? {};
      return {
        ...node,
        edited,
        settings: effectiveSettings(node, settings),
        patches: patchesFor('kubelet', keptOf(edited), [], stamp),
      };
    });
