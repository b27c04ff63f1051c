/** Turning hand edits into kubeadm's own configuration. kubeadm applies it, and replank merges no YAML. */
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'yaml';
import * as z from 'zod';
import { PathType } from '../api/configuration-change.ts';
import type { Intent } from '../api/request.ts';
import { base64 } from '../base64.ts';
import type { Component } from './components.ts';
import { find, isSecret, type Setting } from './edits.ts';
import type { ClusterConfiguration } from './kubeadm-config.ts';
import { isOldApi } from './kubeadm-config.ts';
import { digestOf } from './manifest.ts';
import { type SectionChange, withSection } from './reconfiguring.ts';

/** What a request says of the edits to a component on a node. Naming the node wins over naming the component. */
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
  hostPath: z.strictObject({
    path: z.string(),
    type: PathType.optional(),
  }),
});
const Variable = z.looseObject({ name: z.string() });

/** The edit as a change to ClusterConfiguration, if that has a place for it. */
function asSectionChange(
  edit: Setting,
  component: Component,
  configuration: ClusterConfiguration,
): SectionChange | undefined {
  const isOld = isOldApi(configuration);
  if (edit.kind === 'flag' && !(isOld && edit.value.length > 1)) return { extraArgs: { [edit.flag]: edit.value } };
  const variable = edit.kind === 'variable' && !isOld && Variable.parse(edit.value);
  if (variable) return { extraEnvs: { [variable.name]: variable } };
  const mount = edit.kind === 'mount' && component !== 'etcd' && PlainMount.safeParse(edit.value).data;
  if (!mount) return undefined;
  const { name, hostPath, ...rest } = mount;
  return {
    extraVolumes: { [name]: { hostPath: hostPath.path, ...(hostPath.type && { pathType: hostPath.type }), ...rest } },
  };
}

/**
 * Moves into ClusterConfiguration the edits that every node has alike. One that only some have would reach the others
 * from there, without the files that it needs. Nor does a secret go there, which every node could then read, or a
 * node's own name or address. Returns what is left of each node's.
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
    const isShared = editsByNode.every((edits) => isDeepStrictEqual(find(edits, edit)?.value, edit.value));
    const change = isShared && !isPrivate(edit) && asSectionChange(edit, component, configuration);
    if (change) changed = withSection(changed, component, change);
    return change;
  });
  return { configuration: changed, left: editsByNode.map((edits) => edits.filter((edit) => !find(shared, edit))) };
}

/**
 * A patch can only add a flag after kubeadm's, since their positions differ between releases. A second value replaces
 * the first in etcd and in an address or a port. Any other flag may be a list, which it would add to.
 */
function appended(component: Component, edit: Setting & { kind: 'flag' }, generated: Setting[]) {
  const kubeadms = find(generated, edit);
  const own = kubeadms?.kind === 'flag' ? kubeadms.value : [];
  if (own.every((value, index) => edit.value[index] === value)) return edit.value.slice(own.length);
  return component === 'etcd' || /(address|port)$/.test(edit.flag) ? edit.value : [];
}

/** kubeadm applies patches in the order of their names, so these come after the user's and after earlier runs'. */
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
      edit.kind === 'flag' ? appended(component, edit, generated).map((value) => `${edit.name}=${value}`) : [],
    )
    .map((value) => ({ op: 'add', path: '/spec/containers/0/command/-', value }));
  return [
    ...patchFile(component, 'json', stamp, additions.length > 0 ? [additions] : []),
    ...patchFile(component, 'strategic', stamp, fields),
  ];
}

/** Whether kubeadm's rendering has an edit. It writes quantities in a form of its own, so a field need only be there. */
export function isKept(edit: Setting, rendered: Setting[]) {
  const found = find(rendered, edit);
  if (edit.kind === 'flag')
    return found?.kind === 'flag' && isDeepStrictEqual(found.value.slice(-edit.value.length), edit.value);
  if (edit.kind === 'field') return found !== undefined || !edit.value || edit.value === edit.byDefault;
  return isDeepStrictEqual(found?.value, edit.value) || (edit.kind === 'variable' && found !== undefined);
}

export const asPatchFiles = (files: PatchFile[]) => files.map(({ name, text }) => `${name}:${base64(text)}`).join(' ');
