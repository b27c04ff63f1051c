/** Turns hand edits into kubeadm configuration and patches. kubeadm applies them, so replank merges no YAML here. */
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import * as z from 'zod';
import { PathType } from '../api/configuration-change.ts';
import type { Intent } from '../api/intent.ts';
import { base64 } from '../base64.ts';
import type { Component } from './components.ts';
import { findSetting, isSecret, type Setting } from './edits.ts';
import { type ClusterConfiguration, isV1beta3 } from './kubeadm-config.ts';
import { digestOf } from './manifest.ts';
import { type SectionChange, withSection } from './reconfiguring.ts';

/** Whether a request keeps or drops a component's hand edits on a node. NODE/COMPONENT wins over COMPONENT. */
export function choiceFor({ keep = [], drop = [] }: Intent, node: string, component: Component | 'kubelet') {
  for (const name of [`${node}/${component}`, component]) {
    if (keep.includes(name)) return 'keep';
    if (drop.includes(name)) return 'drop';
  }
  return undefined;
}

const PlainMount = z.strictObject({
  name: z.string(),
  mountPath: z.string(),
  readOnly: z.boolean().optional(),
  hostPath: z.strictObject({ path: z.string(), type: PathType.optional() }),
});
const Variable = z.looseObject({ name: z.string() });

/** The edit as a change to ClusterConfiguration, or undefined if ClusterConfiguration has no field for it. */
function asSectionChange(
  edit: Setting,
  component: Component,
  configuration: ClusterConfiguration,
): SectionChange | undefined {
  const isOldFormat = isV1beta3(configuration);
  if (edit.kind === 'flag' && !(isOldFormat && edit.value.length > 1))
    return { extraArgs: { [edit.flag]: edit.value } };
  const variable = edit.kind === 'variable' && !isOldFormat && Variable.parse(edit.value);
  if (variable) return { extraEnvs: { [variable.name]: variable } };
  const mount = edit.kind === 'mount' && component !== 'etcd' && PlainMount.safeParse(edit.value).data;
  if (!mount) return undefined;
  const { name, hostPath, ...rest } = mount;
  return {
    extraVolumes: { [name]: { hostPath: hostPath.path, ...(hostPath.type && { pathType: hostPath.type }), ...rest } },
  };
}

/**
 * Moves the edits that are identical on every node into ClusterConfiguration, and returns each node's remaining edits.
 * Any other edit would spread to nodes that lack the files it needs. Secrets stay out, since every node can read
 * ClusterConfiguration, and so do values with a node's own name or address.
 */
export function keepShared(
  configuration: ClusterConfiguration,
  component: Component,
  editsByNode: Setting[][],
  nodeNames: string[] = [],
) {
  const isPrivate = (edit: Setting) =>
    isSecret(edit) ||
    JSON.stringify(edit.value)
      .split(/[^\w.-]+/)
      .some((word) => nodeNames.includes(word)) ||
    nodeNames.some((name) => name.includes(':') && JSON.stringify(edit.value).includes(name));
  let changed = configuration;
  const shared = (editsByNode[0] ?? []).filter((edit) => {
    const isShared = editsByNode.every((edits) => isDeepStrictEqual(findSetting(edits, edit)?.value, edit.value));
    const change = isShared && !isPrivate(edit) && asSectionChange(edit, component, configuration);
    if (change) changed = withSection(changed, component, change);
    return change;
  });
  return {
    configuration: changed,
    left: editsByNode.map((edits) => edits.filter((edit) => !findSetting(shared, edit))),
  };
}

/**
 * The values that a patch must append for an edited flag. A patch can only append, since flag positions differ between
 * releases. A second value replaces the first for etcd, an address or a port. Any other flag may be a list, which a
 * second value would extend.
 */
function valuesToAppend(component: Component, edit: Setting & { kind: 'flag' }, generated: Setting[]) {
  const generatedFlag = findSetting(generated, edit);
  const defaults = generatedFlag?.kind === 'flag' ? generatedFlag.value : [];
  if (defaults.every((value, index) => edit.value[index] === value)) return edit.value.slice(defaults.length);
  return component === 'etcd' || /(address|port)$/.test(edit.flag) ? edit.value : [];
}

/** kubeadm applies patches in name order, so this name sorts after the user's patches and those of earlier runs. */
function patchFile(target: string, type: string, stamp: string, documents: object[]) {
  if (documents.length === 0) return [];
  const text = documents.map((each) => stringify(each, { version: '1.1', directives: false })).join('---\n');
  return [{ name: `${target}zz-replank-${stamp}-${digestOf(text).slice(0, 8)}+${type}.yaml`, text }];
}
export type PatchFile = ReturnType<typeof patchFile>[number];

export function patchesFor(component: Component | 'kubelet', edits: Setting[], generated: Setting[], stamp: string) {
  const fields = edits.flatMap((edit) => ('patch' in edit ? [edit.patch] : []));
  if (component === 'kubelet') return patchFile('kubeletconfiguration', 'merge', stamp, fields);
  const additions = edits
    .flatMap((edit) =>
      edit.kind === 'flag' ? valuesToAppend(component, edit, generated).map((value) => `${edit.name}=${value}`) : [],
    )
    .map((value) => ({ op: 'add', path: '/spec/containers/0/command/-', value }));
  return [
    ...patchFile(component, 'json', stamp, additions.length > 0 ? [additions] : []),
    ...patchFile(component, 'strategic', stamp, fields),
  ];
}

/** Whether the rendered manifest has an edit. kubeadm reformats quantities, so a field only has to be present. */
export function isKept(edit: Setting, rendered: Setting[]) {
  const found = findSetting(rendered, edit);
  if (edit.kind === 'flag')
    return found?.kind === 'flag' && isDeepStrictEqual(found.value.slice(-edit.value.length), edit.value);
  if (edit.kind === 'field') return found !== undefined || !edit.value || edit.value === edit.byDefault;
  return isDeepStrictEqual(found?.value, edit.value) || (edit.kind === 'variable' && found !== undefined);
}

export const asPatchFiles = (files: PatchFile[]) => files.map(({ name, text }) => `${name}:${base64(text)}`).join(' ');
