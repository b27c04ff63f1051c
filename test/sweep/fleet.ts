/** Forty clusters go in three waves, through nightly windows, over the weekend on which Berlin's clocks go forward. */
import { deepStrictEqual, ok } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterUpgrade } from '../../cli/fleet/cluster-upgrade.ts';
import { Rollout } from '../../cli/fleet/rollout.ts';
import { wavesOf } from '../../cli/fleet/waves.ts';
import { entryOf, FROM, type Shape, TO } from '../../local/simulator/shape.ts';
import { OFFLINE } from '../offline.ts';
import { startAccount } from './account.ts';
import { stateOf } from './trial.ts';

Object.assign(process.env, OFFLINE);

const CAP = 3;
const CULPRIT = 'c11';
/** 01:00 in Berlin, which from Sunday's 02:00 on is two hours ahead of UTC and not one. */
const OPENINGS = ['03-27T00', '03-28T00', '03-28T23', '03-29T23', '03-30T23', '03-31T23', '04-01T23'].map((hour) =>
  Date.parse(`2027-${hour}:00:00Z`),
);
/** These have ten minutes a night, which is too little for their four workers. */
const HURRIED = ['c05', 'c20'];
const minutesOf = (name: string) => (HURRIED.includes(name) ? 10 : 180);

const broken = [`cp1/kube-apiserver:${TO}`];
const clusters = Array.from({ length: 40 }, (_, index) => {
  const entry = entryOf(`c${String(index + 1).padStart(2, '0')}`);
  const windows = [{ cron: '0 1 * * *', duration: `${minutesOf(entry.name)}m` }];
  const shape: Shape = HURRIED.includes(entry.name)
    ? { controlPlanes: 1, workers: 4, seconds: { boot: 150 } }
    : { controlPlanes: 1, workers: 0, broken: entry.name === CULPRIT ? broken : [] };
  const settings = { ...entry.settings, maintenance: { timeZone: 'Europe/Berlin', windows, freezes: [] } };
  return { ...entry, settings, shape, labels: { env: index < 4 ? 'dev' : index < 16 ? 'staging' : 'production' } };
});
const { stack, clock, worlds, connection, announced, untilIdle } = await startAccount(
  clusters,
  Date.parse('2027-03-26T12:00:00Z'),
);
const { runs } = connection;

/** While nothing is at work, time leaps to the next half hour, and the sweep comes once. */
async function wait() {
  await sleep(100);
  if (stack.isBusy(0)) return;
  await clock.skip(10);
  if (stack.isBusy(0) || inHand().length > 0) return;
  await clock.leap(1800 - ((clock.now() / 1000) % 1800));
  await sleep(20);
}
let errands: ClusterUpgrade[][] = [];
const inHand = () => errands.flat().filter(({ status }) => status === 'running' || status === 'failing');

async function rollOut(retry: boolean) {
  errands = wavesOf(clusters, ['env=dev', 'env=staging']).map((wave) =>
    wave.map((cluster) => new ClusterUpgrade(cluster, connection, { cluster: cluster.name, to: TO })),
  );
  const say = (text: string) => console.error(new Date(clock.now()).toISOString(), text);
  const rollout = new Rollout(
    { soakSeconds: 12 * 3600, maxParallel: CAP, retry },
    { now: () => clock.now(), wait, say },
  );
  const failed = await rollout.run(errands);
  await untilIdle();
  return failed.map(({ cluster, run }) => `${cluster.name} ${run?.state}`);
}

const versionOf = (name: string) => worlds.get(name)?.controlPlane[0]?.versionOf('kube-apiserver');
const production = clusters.filter(({ labels }) => labels.env === 'production').map(({ name }) => name);

deepStrictEqual(await rollOut(false), [`${CULPRIT} rolled-back`]);
const stoppedAt = clock.now();
// Through the next window, in which nothing may wake. A second command begins nothing either.
while (clock.now() < stoppedAt + 26 * 3_600_000) await wait();
deepStrictEqual(await rollOut(false), [`${CULPRIT} rolled-back`]);
deepStrictEqual(
  announced.filter(({ at }) => Date.parse(at) > stoppedAt),
  [],
);
for (const name of production) deepStrictEqual([versionOf(name), await runs.lastOf(name)], [FROM, undefined]);
deepStrictEqual((await runs.lastOf('c05'))?.reason, 'pause-ordered');
console.log(`${CULPRIT} failed in the second wave, and none of the third's ${production.length} clusters was begun`);

broken.pop();
deepStrictEqual(await rollOut(true), []);
const nights = new Set<number>();
for (const { cluster, run } of errands.flat()) {
  const world = worlds.get(cluster.name);
  ok(world && run);
  const after = stateOf(world);
  deepStrictEqual(
    [after.broken, versionOf(cluster.name), new Set(Object.values(after.nodes))],
    [[], TO, new Set([TO])],
  );
  const begun = [...world.cloud.instances.values()]
    .filter(({ id }) => world.machine(id))
    .map(({ launchedAt }) => launchedAt);
  const started = announced.filter(({ runId, state }) => runId === run.id && state === 'running');
  const starts = [...begun, ...started.filter(({ reason }) => reason !== 'window-closed').map(({ at }) => at)];
  for (const at of starts.map(Date.parse).filter((time) => time > 0)) {
    const opening = OPENINGS.findLast((each) => each <= at) ?? 0;
    ok(
      at < opening + minutesOf(cluster.name) * 60_000,
      `${cluster.name} began something at ${new Date(at).toISOString()}`,
    );
    nights.add(opening);
  }
}

const spans = announced.flatMap(({ runId, state, sequence, at }) => {
  const next = announced.find((each) => each.runId === runId && each.sequence === sequence + 1);
  return state === 'running' ? { runId, from: at, until: next?.at ?? 'never' } : [];
});
const runningAt = (time: string) =>
  new Set(spans.flatMap(({ runId, from, until }) => (from <= time && time < until ? runId : []))).size;
deepStrictEqual(Math.max(...spans.map(({ from }) => runningAt(from))), CAP);
const woken = announced.filter(({ cluster }) => cluster === 'c20').map(({ state, reason }) => `${state} ${reason}`);
ok(woken.includes('parked window-closed') && woken.at(-1) === 'succeeded upgraded', String(woken));
deepStrictEqual([...nights].sort().slice(0, 3), [OPENINGS[0], OPENINGS[1], OPENINGS[3]]);
console.log(`with --retry all 40 were upgraded, in ${nights.size} nights, and each inside its windows`);
await stack.close();
process.exit();
