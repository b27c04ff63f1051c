/** Times one side on the lab that is up, under a client's writes, and prints its figures. Runs on the hub. */
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeadm } from './kubeadm.ts';
import { answersItself, recovered, stopped, swapped, upgraded } from './lines.ts';
import { RACES, type Side } from './races.ts';
import { replank } from './replank.ts';
import { startWriter } from './writer.ts';

/** For mirror pods, which may lag behind a contender that has ended. */
const GRACE_MS = 300_000;

const [name, side, delaySeconds] = process.argv.slice(2) as [string, Side, string];
const { controlPlanes, finishLine } = RACES[name];
const isBroken = finishLine === 'recovery';
const tenths = (seconds: number) => Math.round(seconds * 10) / 10;

const contender = await { kubeadm, replank }[side](delaySeconds);
let began = performance.now();
const stopWriter = startWriter((client, { message }) => {
  const at = tenths((performance.now() - began) / 1000);
  if (controlPlanes > 1) console.error(`${at}  A write failed (${client}): ${message.slice(0, 200)}`);
});
const ended = contender.start();

let stoppedAt: number | undefined;
let answered: Promise<number> | undefined;
async function recovery() {
  await stopped();
  stoppedAt = performance.now();
  const node = await swapped();
  began = performance.now();
  await recovered(node);
  answered = answersItself(node).then(() => tenths((performance.now() - began) / 1000));
}
async function givenUp() {
  const how = await (isBroken ? ended.catch((error) => error.message) : ended);
  await sleep(GRACE_MS);
  throw new Error(`${side} ended short of the finish line: ${JSON.stringify(how)}`);
}
async function succeeded() {
  const how = Object(await ended);
  if (how.ended !== 'succeeded') throw new Error(`The run ended as ${how.ended}: ${how.message}`);
}
await Promise.race([{ 'control-plane': upgraded, recovery, run: succeeded }[finishLine](), givenUp()]);
const [seconds, secondsSinceStop] = [began, stoppedAt].map((time) => time && tenths((performance.now() - time) / 1000));

const secondsUntilOwnAddress = await answered;
const [writes, { profile, ...more }] = await Promise.all([stopWriter(), contender.stop()]);
console.log(
  JSON.stringify({
    seconds,
    secondsSinceStop,
    secondsUntilOwnAddress,
    ...writes,
    ...more,
    profile: Object.fromEntries(Object.entries(profile).map(([what, spent]) => [what, tenths(spent)])),
  }),
);
process.exit();
