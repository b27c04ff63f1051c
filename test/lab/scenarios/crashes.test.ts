import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { deployWorkload } from '../demo.ts';
import { down } from '../down.ts';
import { amiOf, GROUPS, TO } from '../layout.ts';
import { machines } from '../node/machine.ts';
import { startWriter, watchWorkload } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import { allAt, controlPlaneNames, nodeStates, runningVersions } from '../probes/cluster.ts';
import { APPLY, order, plan, RESUME, runAsFarAs, status } from '../probes/replank.ts';
import { up } from '../up.ts';

// One upgrade, whose orchestrator is killed again and again. Each resume is itself killed at the next point.
const going = (step: string) => new RegExp(`→ resume.*✓ +\\w+  ${step}`, 's');
const until = (look: () => unknown) => vi.waitUntil(look, { timeout: 300_000, interval: 200 });
const KILLED_AFTER: [string, RegExp, andThen?: () => unknown][] = [
  ['the prepull', /✓.*Prepull/],
  ["the first node's API server is withheld", going('Stop API server')],
  ['that node, on its way back, has stopped', /✓.*Roll back: Stop API server/],
  ["the first node's etcd is swapped", going('Change etcd')],
  ["the first node's kubelet is restarted", going('Restart kubelet')],
  ["the second node's API server is swapped", going('Swap manifest \\(cp\\d kube-apiserver')],
  ['the last API server is proven', going('Restore API traffic.*✓ +\\w+  Wait for hash \\(cp\\d kube-apiserver')],
  ['the mirror pods agree', going('Wait for mirror pods')],
  // Into the next step, with its command on its way.
  [
    "a node has redirected its API traffic for its kubelet's upgrade",
    going('Drain.*✓ +\\w+  Redirect API traffic'),
    () => sleep(4000),
  ],
  ['the group has its new AMI', going('Set AMI')],
  ['the replacement is launched', going('Set AMI'), () => until(() => machines().length > 4)],
  ['the worker is cordoned', going('Plan'), () => until(async () => (await nodeStates()).w1.includes('cordoned'))],
];

let etcd: Awaited<ReturnType<typeof up>>;
let stopWriter: Awaited<ReturnType<typeof startWriter>>;
let stopWatching: Awaited<ReturnType<typeof watchWorkload>>;

beforeAll(async () => {
  etcd = await up({ workers: 1 });
  await deployWorkload();
  [stopWriter, stopWatching] = [await startWriter(), await watchWorkload()];
});
afterAll(down);

test.for(KILLED_AFTER)('killed just after %s, the run is left for a resume', async ([, point, andThen]) => {
  const { kill } = await runAsFarAs(point === KILLED_AFTER[0]?.[1] ? APPLY : RESUME, point);
  await andThen?.();
  await kill();
  expect((await status()).state).toBe('interrupted');
});

test('the last resume finishes the upgrade, and no acknowledged write is lost', async () => {
  expect(await order('resume')).toMatchObject({ exitCode: 0, state: 'succeeded' });

  for (const node of controlPlaneNames()) expect(await runningVersions(node)).toEqual(allAt(TO, etcd.newerEtcd));
  expect(Object.values(await nodeStates())).toEqual([TO, TO, TO, TO]);
  const cloud = await connectCloud();
  expect(await cloud.targetStates()).toEqual(['healthy', 'healthy', 'healthy']);
  expect(await cloud.group(GROUPS['control-plane'])).toMatchObject({ suspended: [], size: [3, 3, 3] });
  expect(await cloud.group(GROUPS.worker)).toMatchObject({ suspended: [], size: [1, 1, 1], ami: amiOf(TO) });
  expect(await plan()).toMatchObject({ changes: [], findings: [] });

  expect(Math.min(...(await stopWatching()))).toBeGreaterThanOrEqual(2);
  const { acknowledged, lost } = await stopWriter();
  console.log(`${acknowledged.length} writes were acknowledged.`);
  expect(acknowledged.length).toBeGreaterThan(500);
  expect(lost).toEqual([]);
});
