/** The lab's stack, with SSM's delay and with no function warm. It sends one request when it is told to. Runs on the hub. */

import { mkdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { getOneMessage, sendMessage } from 'execa';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { connect } from '../../../cli/deployment.ts';
import { runIdOf, UPGRADE_REQUESTED } from '../../../core/api/request.ts';
import { titleOf } from '../../../core/procedures/steps.ts';
import { hasEnded, secondsAt } from '../../../core/run/run.ts';
import { type Environment, realEnvironment } from '../../../local/environment.ts';
import { stateFolderOf } from '../../../local/open.ts';
import { startStack } from '../../../local/stack.ts';
import { CLUSTERS_FILE, TO } from '../../lab/layout.ts';

const [cluster] = readClustersFile(CLUSTERS_FILE);
if (!cluster?.local) throw new Error('It needs a lab that is up.');

const delaySeconds = Number(process.argv[2]);
let [began, commands] = [0, 0];
const since = (time: number) => ((performance.now() - time) / 1000).toFixed(1).padStart(5);

const real = realEnvironment(cluster.name, cluster.local, () => readFile(cluster.local.kubeconfig, 'utf8'));
const agent: Environment['agent'] = (stack) => {
  const prompt = real.agent(stack);
  return async (instance, command) => {
    // Asking whether an agent is connected is no Run Command.
    if (!command.source) return prompt(instance, command);
    const sent = performance.now();
    commands++;
    await sleep(delaySeconds * 1000);
    const result = await prompt(instance, command);
    console.error(`${since(began)}    ${command.source.step} took ${since(sent).trim()} s`);
    return result;
  };
};

const folder = stateFolderOf(cluster);
mkdirSync(folder, { recursive: true, mode: 0o700 });
const stack = await startStack([cluster], { ...real, agent }, folder);
const { runs, send } = await connect(cluster, stack.config);
const id = crypto.randomUUID();
const runId = runIdOf(cluster.name, id);

let at = '';
stack.onState((state) => {
  const { next, subject } = Object(state);
  if (!next || at === `${next} ${subject}`) return;
  at = `${next} ${subject}`;
  console.error(`${since(began)}  ${at}`);
});

await sendMessage({ deployed: true });
await getOneMessage();
began = performance.now();
const cpuAtStart = process.cpuUsage();
await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster: cluster.name, to: TO } });
setInterval(async () => {
  const run = await runs.find(runId);
  if (run && hasEnded(run)) await sendMessage({ ended: run.state, message: run.outcome?.message });
}, 2000);

await getOneMessage();
const profile: Record<string, number> = {};
const [steps, run] = await Promise.all([runs.recordsOf(runId).list('step'), runs.find(runId)]);
const underWay = run && !hasEnded(run) ? [{ ...run.position, seconds: secondsAt(run.position) }] : [];
for (const { step, direction, seconds } of [...steps, ...underWay]) {
  const title = titleOf(step.kind, direction);
  if (seconds !== undefined) profile[title] = (profile[title] ?? 0) + seconds;
}
const { user, system } = process.cpuUsage(cpuAtStart);
await sendMessage({ profile, commands, orchestratorCpuSeconds: Math.round((user + system) / 1e6) });
process.exit();
