/**
 * Made the fixtures in this folder. It runs in an export of release 0.1.0, so its imports are that release's files:
 *
 *   mkdir -p OLD/test/scenarios/released && git archive 9a24b73 | tar -x -C OLD
 *   cp test/scenarios/released/record.ts OLD/test/scenarios/released/
 *   cd OLD && npm ci && npx tsx test/scenarios/released/record.ts CHECKOUT/test/scenarios/released
 *
 * A fixture's first line is the simulated cluster and cloud. Each later line is one item of the table, unchanged.
 */
import { deepStrictEqual, equal } from 'node:assert';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { parse, stringify } from 'yaml';
import { foundControlPlane } from '../../../local/simulator/founding.ts';
import { OFFLINE } from '../../offline.ts';
import { Saboteur } from '../../sweep/saboteur.ts';
import { startTrials } from '../../sweep/trial.ts';

Object.assign(process.env, OFFLINE);

const RUNS = {
  'control-plane': {
    shape: { controlPlanes: 3, workers: 0 },
    at: /upgrade-etcd cp2/,
    interrupt: (trial) => trial.order('pause'),
  },
  // Once the first worker has been replaced, the disruption budget allows no eviction, so the second drain times out.
  pool: {
    shape: { controlPlanes: 1, workers: 2 },
    at: /DELETE \/api\/v1\/nodes\/w1/,
    interrupt: ({ world: { workload } }) => Object.assign(workload, { minAvailable: workload.replicas }),
  },
  soak: { shape: { controlPlanes: 1, workers: 1 }, request: { reversible: true } },
  finished: { shape: { controlPlanes: 1, workers: 0 }, endsAs: 'succeeded' },
};

/** Real kubeadm writes this flag, and so does today's simulated one. The release's simulated kubeadm has to be told. */
function addCorruptionCheck(world) {
  const configuration = parse(world.objects.configuration);
  configuration.etcd.local.extraArgs = [{ name: 'experimental-initial-corrupt-check', value: 'true' }];
  world.objects.configuration = stringify(configuration);
  foundControlPlane(world);
}

/** Writes maps as objects and sets as lists, and a reference to a machine or a group as its name. */
function compact(key, value) {
  if (['world', 'lock', 'flags', 'mirrors', 'hosted', 'pulled'].includes(key) && !this.version) return undefined;
  if (['machine', 'leader', 'group', 'formerGroup'].includes(key)) return value?.name ?? value;
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

for (const [name, { shape, request, at, interrupt, endsAs = 'parked' }] of Object.entries(RUNS)) {
  const saboteur = new Saboteur();
  const { simulation, begin } = await startTrials({ gateway: saboteur.gateway });
  const trial = await begin(shape, request);
  addCorruptionCheck(trial.world);
  if (at) saboteur.once(at, () => interrupt(trial));
  await trial.start();
  const { state, message, after, world } = await trial.end();
  equal(state, endsAs, message);
  deepStrictEqual(world.invariants.broken, new Set());

  const bucket = join(simulation.folder, 'snapshots');
  const keys = readdirSync(bucket, { recursive: true }).filter((key) => key.endsWith('.db'));
  const snapshots = keys.map((key) => [key, readFileSync(join(bucket, key), 'utf8')]);
  const { machines, etcd, objects, workload, cloud } = world;
  const cluster = {
    savedAt: simulation.clock.now(),
    runId: trial.runId,
    shape,
    seen: after,
    machines,
    etcd: { leader: etcd.leader, clusterVersion: etcd.clusterVersion, writes: etcd.writes },
    objects,
    pods: workload.pods,
    groups: [...cloud.groups.values()],
    instances: [...cloud.instances.values()],
    targets: cloud.targets,
    // A simulated snapshot is a number, padded with spaces.
    bucket: snapshots.map(([key, file]) => ({ key, text: file.trimEnd(), bytes: file.length })),
  };

  const client = new DynamoDBClient(simulation.config);
  const { TableNames } = await client.send(new ListTablesCommand());
  const { Items, LastEvaluatedKey } = await DynamoDBDocument.from(client).scan({ TableName: TableNames[0] });
  deepStrictEqual([JSON.parse(JSON.stringify(Items)), LastEvaluatedKey], [Items, undefined]);
  const lines = [JSON.stringify(cluster, compact), ...Items.map((item) => JSON.stringify(item))];
  writeFileSync(join(process.argv[2], `${name}.jsonl`), `${lines.join('\n')}\n`);
  console.log(`${name}: ${state}. ${message}`);
  await simulation.close();
}
