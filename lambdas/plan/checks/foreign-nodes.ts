import { type Finding, finding, some } from '../../../core/api/findings.ts';
import type { Survey } from '../facts/cluster-facts.ts';

const KINDS = {
  'cluster-api': 'Cluster API owns',
  karpenter: 'Karpenter owns',
  windows: "Windows, where replank's scripts do not run, is on",
};

/** replank leaves these alone. They come and go, so there is one finding for a kind. */
export function* checkForeignNodes({ nodes, foreign, intent }: Survey): Iterable<Finding> {
  for (const { name, foreign: kind } of nodes) {
    if (kind)
      yield finding(
        'foreign-control-plane',
        name,
        `${KINDS[kind]} this node, and would undo replank's work.`,
        'Upgrade the cluster by that means.',
      );
  }
  for (const [kind, phrase] of Object.entries(KINDS)) {
    const names = foreign.flatMap((node) => (node.foreign === kind ? node.name : []));
    if (names.length === 0 || !intent.to) continue;
    yield finding(
      'foreign-nodes',
      kind,
      `${phrase} ${some(names)}. replank would not upgrade them.`,
      'Override this to leave them as they are, and upgrade them by their own means afterwards.',
    );
  }
}
