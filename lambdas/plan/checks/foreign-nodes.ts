import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { coversControlPlane } from '../../../core/api/scope.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';

const KINDS = {
  'cluster-api': 'Cluster API owns',
  karpenter: 'Karpenter owns',
  windows: "Windows, where replank's scripts do not run, is on",
};

/**
 * replank does not upgrade these nodes. They come and go, so there is one finding for each kind and not for each node.
 */
export function* checkForeignNodes({ nodes, foreign, intent }: RequestFacts): Iterable<Finding> {
  for (const { name, foreign: kind } of nodes) {
    if (kind)
      yield finding(
        'foreign-control-plane',
        name,
        `${KINDS[kind]} the control-plane node ${name}, and would undo replank's work.`,
        'Upgrade the cluster with the tool that manages that node.',
      );
  }
  for (const [kind, phrase] of Object.entries(KINDS)) {
    const names = foreign.flatMap((node) => (node.foreign === kind ? node.name : []));
    if (names.length === 0 || !intent.to || !coversControlPlane(intent)) continue;
    yield finding(
      'foreign-nodes',
      kind,
      `${phrase} ${listNames(names)}. replank would not upgrade them.`,
      'Override this to leave those nodes as they are, and upgrade them with their own tools afterwards.',
    );
  }
}
