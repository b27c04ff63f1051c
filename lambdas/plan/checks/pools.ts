import { type Finding, finding, some } from '../../../core/api/findings.ts';
import { limitsOf, OTHERS } from '../../../core/api/pool.ts';
import { groupBy } from '../../../core/grouping.ts';
import type { Survey } from '../facts/cluster-facts.ts';

const names = (nodes: { name: string }[]) => some(nodes.map(({ name }) => name));

/** Each worker is in one pool, and each pool has nodes and a window that lets one through. */
export function* checkPools({ settings, intent, nodes, groups }: Survey): Iterable<Finding> {
  for (const [pools, members] of groupBy(nodes, (node) => (node.pools.length > 1 ? [node.pools.join('+')] : []))) {
    yield finding(
      'node-in-two-pools',
      pools,
      `Each of these pools claims ${names(members)}.`,
      'Give each a group or labels of its own.',
    );
  }
  const others = nodes.filter(({ pool, rolls }) => pool === OTHERS && rolls);
  if (others.length > 0) {
    yield finding(
      'worker-in-no-pool',
      'workers',
      `No pool claims ${names(others)}, so each will be upgraded in place, one at a time and last.`,
      'Name their group or their labels under "pools".',
    );
  }
  for (const [name, pool] of Object.entries(settings.pools)) {
    const members = nodes.filter((node) => node.pools.includes(name));
    const { surge, unavailable } = limitsOf(pool, members.length);
    if (pool.autoScalingGroup && !groups.some((group) => group.name === pool.autoScalingGroup)) {
      yield finding(
        'group-missing',
        name,
        `There is no Auto Scaling group "${pool.autoScalingGroup}".`,
        'Correct the pool in clusters.yaml.',
      );
    } else if (pool.nodeLabels && members.length === 0) {
      yield finding('pool-empty', name, 'No worker has its labels.', 'Check "nodeLabels" in clusters.yaml.');
    }
    if (surge + unavailable === 0) {
      yield finding(
        'pool-cannot-move',
        name,
        'Its limits let no node be upgraded.',
        `Raise ${pool.strategy === 'replace' ? '"maxSurge" or ' : ''}"maxUnavailable" above 0.`,
      );
    } else if (pool.strategy === 'replace' && surge === 0 && members.some(({ rolls }) => rolls)) {
      yield finding(
        'no-surge',
        name,
        'Even the canary is terminated before its replacement has shown that the AMI works.',
        'Set "maxSurge" to 1, if there is capacity for that.',
      );
    }
  }
  const replaced = Object.keys(settings.pools).filter((each) => settings.pools[each]?.strategy === 'replace');
  for (const name of Object.keys(intent.pools ?? {}).filter((each) => !replaced.includes(each))) {
    yield finding(
      'pool-unknown',
      name,
      'The request names this pool, and the cluster has none of that name whose nodes are replaced.',
      replaced.length > 0
        ? `Name one of: ${some(replaced, 20)}.`
        : 'Leave "pools" out: no pool has its nodes replaced.',
    );
  }
}
