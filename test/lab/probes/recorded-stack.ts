/** Hosts the lab's stack for the commands that follow. When its input ends, it writes all that the stack said to a file. */

import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { realEnvironment } from '../../../local/environment.ts';
import { stateFolderOf } from '../../../local/open.ts';
import { startStack } from '../../../local/stack.ts';
import { Recording } from '../../security/recording.ts';
import { CLUSTERS_FILE } from '../layout.ts';

const [cluster] = readClustersFile(CLUSTERS_FILE);
const [file] = process.argv.slice(2);
if (!cluster?.local || !file) throw new Error('It needs a lab that is up, and the name of a file.');

const folder = stateFolderOf(cluster);
mkdirSync(folder, { recursive: true, mode: 0o700 });
const recording = new Recording();
const surroundings = realEnvironment(cluster.name, cluster.local, () => readFile(cluster.local.kubeconfig, 'utf8'));
const stack = await startStack([cluster], { ...surroundings, gateway: recording.gateway }, folder);
recording.listenTo(stack);
writeFileSync(`${folder}/host.json`, JSON.stringify({ pid: process.pid, config: stack.config }));
console.log(folder);

await text(process.stdin);
while (stack.isBusy(1000)) await sleep(100);
await stack.close();
rmSync(`${folder}/host.json`);
recording.readFilesIn(folder);
writeFileSync(file, JSON.stringify(recording.places));
process.exit();
