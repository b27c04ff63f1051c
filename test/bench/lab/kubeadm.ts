import { TO } from '../../lab/layout.ts';
import { machines, onNode } from '../../lab/node/machine.ts';
import { type Contender, NEW_BINARIES } from './races.ts';

/** `upgrade apply` on the first node and `upgrade node` on each of the others, with nothing in between. */
export async function kubeadm(): Promise<Contender> {
  const spans: { title: string; began: number; ended?: number }[] = [];
  async function upgrade(node, ...words: string[]) {
    const span = { title: `upgrade ${words[0]} (${node.name})`, began: performance.now() };
    spans.push(span);
    // A container shows the host's kernel.
    await onNode(node, [
      `${NEW_BINARIES}/kubeadm`,
      'upgrade',
      ...words,
      '--ignore-preflight-errors=SystemVerification',
    ]);
    Object.assign(span, { ended: performance.now() });
  }
  return {
    async start() {
      const [first, ...others] = machines();
      await upgrade(first, 'apply', TO, '--yes');
      for (const node of others) await upgrade(node, 'node');
    },
    // What still runs ends with the lab.
    stop: async () => ({
      profile: Object.fromEntries(
        spans.map(({ title, began, ended = performance.now() }) => [title, (ended - began) / 1000]),
      ),
    }),
  };
}
