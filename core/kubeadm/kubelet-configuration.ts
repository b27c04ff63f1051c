/** The configuration that a kubelet will run with, merged from every file that it reads. */

import { kebabCase } from 'es-toolkit';
import { messageOf, StepFailed } from '../run/errors.ts';
import type { ReportedHostFacts } from '../run/host-facts.ts';
import { kubeletSettingsOf, type Setting } from './edits.ts';
import { valuesOf } from './flags.ts';
import { kubeletFlags } from './kubelet-unit.ts';

/** The only file that kubeadm rewrites. Not every kubelet reads it: kubespray's does not. */
const KUBEADM_FILE = '/var/lib/kubelet/config.yaml';

type Node = Pick<ReportedHostFacts, 'units' | 'environments' | 'configurations'> & { name: string };

function settingsIn({ name, configurations }: Node, file: string) {
  try {
    return kubeletSettingsOf(configurations[file] ?? '').map((setting) => ({ ...setting, file }));
  } catch (error) {
    throw new StepFailed(`${file} on ${name} is not YAML: ${messageOf(error).split('\n')[0]}`);
  }
}

const flagOf = (node: Node, name: string) =>
  valuesOf(
    kubeletFlags(node).map(({ flag }) => flag),
    name,
  ).at(-1);

/** Whether the kubelet reads kubeadm's file, and has no flag of the same name as this setting, such as --max-pods. */
export const takesFromKubeadmFile = (node: Node, setting: string) =>
  (flagOf(node, 'config') ?? KUBEADM_FILE) === KUBEADM_FILE &&
  // Feature gates from a flag are merged with those in the file.
  (setting.startsWith('featureGates.') || flagOf(node, kebabCase(setting.split('.')[0] ?? '')) === undefined);

/** Each setting with the last file that sets it. `rewritten` is what kubeadm's file will hold after the upgrade. */
export function effectiveSettings(node: Node, rewritten: Setting[]) {
  const [main = KUBEADM_FILE, folder] = [flagOf(node, 'config'), flagOf(node, 'config-dir')];
  const dropIns = Object.keys(node.configurations)
    .filter((file) => folder && file.startsWith(folder.replace(/\/?$/, '/')) && file.endsWith('.conf'))
    .sort();
  const all = [
    ...(main === KUBEADM_FILE
      ? rewritten.map((setting) => ({ ...setting, file: 'the kubelet-config ConfigMap' }))
      : settingsIn(node, main)),
    ...dropIns.flatMap((file) => settingsIn(node, file)),
  ];
  return [...new Map(all.map((setting) => [setting.name, setting])).values()];
}
