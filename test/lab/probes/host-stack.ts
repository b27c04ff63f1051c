/** Hosts the lab's local stack until standard input ends, and prints how to reach it. Runs on the hub. */
import { text } from 'node:stream/consumers';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { openLocal } from '../../../local/open.ts';
import { CLUSTERS_FILE } from '../layout.ts';

for (const cluster of readClustersFile(CLUSTERS_FILE)) {
  const stack = await openLocal(cluster);
  console.log(JSON.stringify(stack.config));
  await text(process.stdin);
  await stack.close();
}
process.exit();
