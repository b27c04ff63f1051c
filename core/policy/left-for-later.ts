import { finding, listNames } from '../api/findings.ts';
import type { Intent } from '../api/intent.ts';
import { coversPool, partForPool } from '../api/scope.ts';
import { groupBy } from '../grouping.ts';
import { compareVersions } from './version.ts';

/** The pools that a request for a part of the cluster leaves as they are. */
export function leftForLater(intent: Intent, cluster: string, to: string, nodes: { pool?: string; kubelet: string }[]) {
  const isLeft = (pool: string, kubelet: string) =>
    !coversPool(intent, pool) && (compareVersions(kubelet, to) < 0 || intent.configuration?.kubelet !== undefined);
  const left = groupBy(nodes, ({ pool, kubelet }) => (pool && isLeft(pool, kubelet) ? [pool] : []));
  return [...left].map(([pool, poolNodes]) => {
    const count = `${poolNodes.length} ${poolNodes.length === 1 ? 'node' : 'nodes'}`;
    const [quoted, part] = [pool, partForPool(pool)].map((word) => (word.includes(' ') ? `'${word}'` : word));
    const isBehind = poolNodes.some(({ kubelet }) => compareVersions(kubelet, to) < 0);
    const command = isBehind ? `apply ${cluster} --to ${to} --only ${part}` : `roll ${cluster} --pool ${quoted}`;
    const state = isBehind
      ? `at ${listNames(poolNodes.map(({ kubelet }) => kubelet))}`
      : 'that may lack the new configuration';
    return finding(
      'left-for-later',
      pool,
      `The pool ${pool} remains, with ${count} ${state}.`,
      `When you are ready, run \`replank ${command}\`.`,
    );
  });
}
