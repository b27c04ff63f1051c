/** The configuration that a kubelet is going to run with, from every file that it reads. */

import { messageOf, StepFailed } from '../run/errors.ts';
import type { Examination } from '../run/host-facts.ts';
import { kubeletSettingsOf, type Setting } from './edits.ts';
import { valuesOf } from './flags.ts';
import { kubeletFlags } from './kubelet-unit.ts';

/** The one file that kubeadm rewrites. A kubelet need not read it: kubespray's does not. */
const KUBEADMS_FILE = '/var/lib/kubelet/config.yaml';

type Node = Pick<Examination, 'units' | 'environments' | 'configurations'> & { name: string };

function settingsIn({ name, configurations }: Node, file: string) {
  try {
    return kubeletSettingsOf(configurations[file] ?? '').map((setting) => ({ ...setting, file }));
  } catch (error) {
    throw new StepFailed(`${file} on ${name} is not YAML: ${messageOf(error).split('\n')[0]}`);
  }
}

/** Each setting with the file that has the last word on it. `rewritten` is what kubeadm's file will hold. */
export function effectiveSettings(node: Node, rewritten: Setting[]) {
  const flags = kubeletFlags(node).map(({ flag }) => flag);
  const [main = KUBEADMS_FILE, folder] = ['config', 'config-dir'].map((name) => valuesOf(flags, name).at(-1));
  const dropIns = Object.keys(node.configurations)
    .filter((file) => folder && file.startsWith(folder.replace(/\/?$/, '/')) && file.endsWith('.conf'))
    .sort();
  const all = [
    ...(main === KUBEADMS_FILE
      ? rewritten.map((setting) => ({ ...setting, file: 'the kubelet-config ConfigMap' }))
      : settingsIn(node, main)),
    ...dropIns.flatMap((file) => settingsIn(node, file)),
  ];
  return [...new Map(all.map((setting) => [setting.name, setting])).values()];
}
