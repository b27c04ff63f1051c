import { TO } from '../../lab/layout.ts';
import { machines, onNode } from '../../lab/node/machine.ts';
import { type Contender, NEW_BINARIES } from './races.ts';

/** `upgrade apply` on the first node and `upgrade node` on each of the others, with nothing in between. */
export async function kubeadm(): Promise<Contender> {
  const profile: Record<string, number> = {};
  async function upgrade(node, ...words: string[]) {
    const began = performance.now();
    // A container shows the host's kernel.
    await onNode(node, [
      `${NEW_BINARIES}/kubeadm`,
      'upgrade',
      ...words,
      '--ignore-preflight-errors=SystemVerification',
    ]);
    profile[`upgrade ${words[0]} (${node.name})`] = (performance.now() - began) / 1000;
  }
  return {
    start() {
      const [first, ...others] = machines();
      const configured = upgrade(first, 'apply', TO, '--yes');
      return { configured, ended: others.reduce((last, node) => last.then(() => upgrade(node, 'node')), configured) };
    },
    // What still runs ends with the lab.
    stop: async () => profile,
  };
}
