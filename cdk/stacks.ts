import { type App, Stack } from 'aws-cdk-lib';
import type { ClusterEntry } from './clusters-file.ts';
import { Replank } from './replank.ts';

/** One stack, named replank, for each account and region that has a cluster. */
export function addStacks(app: App, entries: ClusterEntry[]) {
  const places = new Map(entries.map(({ account, region }) => [`${account}-${region}`, { account, region }]));
  return [...places].map(([place, env]) => {
    const stack = new Stack(app, `replank-${place}`, { stackName: 'replank', env });
    const here = entries.filter(({ account, region }) => account === env.account && region === env.region);
    new Replank(stack, 'Replank', { clusters: Object.fromEntries(here.map(({ name, settings }) => [name, settings])) });
    return stack;
  });
}
