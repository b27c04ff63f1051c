/** Times one side on the lab that is up, under a client's writes, and prints its figures. Runs on the hub. */
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeadm } from './kubeadm.ts';
import { recovered, stopped, swapped, upgraded } from './lines.ts';
import { RACES, type Race, type Side } from './races.ts';
import { replank } from './replank.ts';
import { startWriter } from './writer.ts';

/** For mirror pods, which may lag behind a contender that has ended. */
const GRACE_MS = 300_000;

const [name, side] = process.argv.slice(2) as [Race, Side];
const { controlPlanes, isBroken } = RACES[name];
const tenths = (seconds: number) => Math.round(seconds * 10) / 10;

const contender = await { kubeadm, replank }[side]();
const stopWriter = startWriter((error) => controlPlanes > 1 && console.error(`A write failed: ${error.message}`));
let began = performance.now();
const ended = contender.start();

let stoppedAt: number | undefined;
async function recovery() {
  await stopped();
  stoppedAt = performance.now();
  const node = await swapped();
  began = performance.now();
  await recovered(node);
}
async function givenUp() {
  const how = await (isBroken ? ended.catch((error) => error.message) : ended);
  await sleep(GRACE_MS);
  throw new Error(`${side} ended short of the finish line: ${JSON.stringify(how)}`);
}
await Promise.race([isBroken ? recovery() : upgraded(), givenUp()]);
const [seconds, secondsSinceStop] = [began, stoppedAt].map((time) => time && tenths((performance.now() - time) / 1000));

const [writes, profile] = await Promise.all([stopWriter(), contender.stop()]);
console.log(
  JSON.stringify({
    seconds,
    secondsSinceStop,
    ...writes,
    profile: Object.fromEntries(Object.entries(profile).map(([what, spent]) => [what, tenths(spent)])),
  }),
);
process.exit();
