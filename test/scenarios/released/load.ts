/** Puts what release 0.1.0 left behind into today's simulation. record.ts says how the fixtures were made. */
import { fail } from 'node:assert';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import type { Addon, Component } from '../../../core/kubeadm/components.ts';
import { tagOf } from '../../../core/policy/version.ts';
import type { Group, Instance } from '../../../local/cloud/resources.ts';
import { ApiObjects } from '../../../local/simulator/api-objects.ts';
import type { StaticPod } from '../../../local/simulator/kubeadm.ts';
import { Machine } from '../../../local/simulator/machine.ts';
import type { Shape } from '../../../local/simulator/shape.ts';
import type { Simulation } from '../../../local/simulator/simulation.ts';
import type { World } from '../../../local/simulator/world.ts';
import type { stateOf } from '../../sweep/trial.ts';

/** What replank keeps on a node, apart from the fence. Each is a map. */
const NODE_FILES = ['results', 'staging', 'backups', 'kubeletBackups', 'snapshots'] as const;

type SavedMachine = Pick<
  Machine,
  'name' | 'id' | 'address' | 'isControlPlane' | 'kubelet' | 'running' | 'kubeletRuns' | 'node' | 'fence'
> &
  Record<(typeof NODE_FILES)[number], object> & { pods: Record<Component, StaticPod & { placedAt: number }> };

interface SavedCluster {
  savedAt: number;
  runId: string;
  shape: Shape;
  /** How the release's own simulator described the cluster. */
  seen: ReturnType<typeof stateOf>;
  machines: SavedMachine[];
  etcd: { leader: string; clusterVersion: string; writes: number };
  objects: Record<'configuration' | Addon, string>;
  pods: { name: string; machine: string; readyAt: number }[];
  groups: (Omit<Group, 'suspended'> & { suspended: string[] })[];
  instances: (Omit<Instance, 'group' | 'formerGroup'> & { group?: string; formerGroup?: string })[];
  targets: Record<string, string[]>;
  bucket: { key: string; text: string; bytes: number }[];
}

export function readFixture(name: string) {
  const [cluster, ...items] = readFileSync(new URL(`./${name}.jsonl`, import.meta.url), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { ...(cluster as SavedCluster), items: items as object[] };
}
export type Fixture = ReturnType<typeof readFixture>;

function loadMachine(world: World, saved: SavedMachine) {
  const { name, id, address, isControlPlane, kubelet, running, kubeletRuns, node, fence } = saved;
  const machine = world.machine(id) ?? new Machine(world, name, id, address, isControlPlane, kubelet);
  if (!world.machines.includes(machine)) world.machines.push(machine);
  Object.assign(machine, { kubelet, running, kubeletRuns, node, fence });
  for (const [component, pod] of Object.entries(saved.pods)) machine.place(component as Component, pod, pod.placedAt);
  for (const kind of NODE_FILES) Object.assign(machine, { [kind]: new Map(Object.entries(saved[kind])) });
}

/** Changes a fresh world of the fixture's shape into the world that the release left. */
export function loadWorld(world: World, saved: Fixture) {
  const { apiObjects, cloud, etcd, workload } = world;
  const named = (name: string) => world.machines.find((each) => each.name === name) ?? fail(`No machine is ${name}.`);
  for (const machine of saved.machines) loadMachine(world, machine);
  Object.assign(etcd, saved.etcd, { leader: named(saved.etcd.leader) });
  world.acknowledged = etcd.writes;
  workload.pods = saved.pods.map((pod) => ({ ...pod, name: `old-${pod.name}`, machine: named(pod.machine) }));

  // Each snapshot was taken before the run changed any API object.
  for (const { text } of saved.bucket) apiObjects.saveSnapshot(Number(text));
  apiObjects.stored = new ApiObjects(tagOf(saved.objects['kube-proxy']), saved.objects.configuration).stored;

  for (const group of saved.groups)
    Object.assign(cloud.group(group.name), group, { suspended: new Set(group.suspended) });
  const groupOf = (name?: string) => (name ? cloud.group(name) : undefined);
  for (const each of saved.instances)
    cloud.instances.set(each.id, { ...each, group: groupOf(each.group), formerGroup: groupOf(each.formerGroup) });
  for (const [arn, ids] of Object.entries(saved.targets)) cloud.targets.set(arn, new Set(ids));
}

/** Replaces everything in the stack's table and bucket. */
export async function loadStorage({ config, folder }: Simulation, { items, bucket }: Fixture) {
  const client = new DynamoDBClient(config);
  const table = DynamoDBDocument.from(client);
  const [TableName] = (await client.send(new ListTablesCommand())).TableNames ?? [];
  for (let page = await table.scan({ TableName }); page.Count; page = await table.scan({ TableName }))
    for (const { pk, sk } of page.Items ?? []) await table.delete({ TableName, Key: { pk, sk } });
  for (const Item of items) await table.put({ TableName, Item });

  rmSync(join(folder, 'snapshots'), { recursive: true, force: true });
  for (const { key, text, bytes } of bucket) {
    const file = join(folder, 'snapshots', key);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text.padEnd(bytes));
  }
}
