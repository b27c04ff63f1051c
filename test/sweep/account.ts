import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { connectToDeployment } from '../../cli/deployment.ts';
import { STATE_CHANGED, StateChangedEvent } from '../../core/api/state-changes.ts';
import { Cloud } from '../../local/cloud/cloud.ts';
import { serveCloud } from '../../local/cloud/serve.ts';
import { deliver } from '../../local/simulator/agent.ts';
import { serveKubernetes } from '../../local/simulator/kubernetes.ts';
import { AMIS, type Shape, SIMULATED } from '../../local/simulator/shape.ts';
import { kubeconfigFor } from '../../local/simulator/simulation.ts';
import { SECONDS_BETWEEN_HEALTH_CHECKS, World } from '../../local/simulator/world.ts';
import { startStack } from '../../local/stack.ts';
import { VirtualClock } from '../../local/virtual-clock.ts';

/** One deployment and one cloud, with many simulated clusters in it. */
export async function startAccount(clusters: (ClusterEntry & { shape: Shape })[], startsAt?: number) {
  const clock = new VirtualClock(startsAt);
  const worlds = new Map<string, World>();
  const owner = (owns: (world: World) => boolean) => {
    const world = [...worlds.values()].find(owns);
    if (!world) throw new Error('No simulated cluster has that.');
    return world;
  };
  const having = (key: 'id' | 'address', value: string) =>
    owner(({ machines }) => machines.some((machine) => machine[key] === value));
  const cloud = new Cloud(
    {
      images: Object.values(AMIS),
      launch: (imageId, group) =>
        owner(({ resources }) => Object.values(resources.groups).includes(group))
          .hardware()
          .launch(imageId, group),
      terminate: (id) => having('id', id).hardware().terminate(id),
      isRunning: (id) => having('id', id).hardware().isRunning(id),
      route: async () => {},
      passesHealthCheck: (address) => having('address', address).hardware().passesHealthCheck(address),
    },
    () => clock.now(),
  );

  const kubeconfigs = new Map<string, string>();
  const silent = new Set<string>();
  for (const [index, { name, shape }] of clusters.entries()) {
    const world = new World(clock, shape, { name, cloud, serial: index * 256 });
    const token = crypto.randomUUID();
    const api = createServer(
      (request, response) => silent.has(name) || serveKubernetes(() => world, token)(request, response),
    );
    await once(api.listen(0, '127.0.0.1').unref(), 'listening');
    worlds.set(name, world);
    kubeconfigs.set(name, kubeconfigFor(`http://127.0.0.1:${(api.address() as AddressInfo).port}`, token));
  }
  void (async () => {
    for (;;) await clock.after(SECONDS_BETWEEN_HEALTH_CHECKS).then(() => cloud.reconcile());
  })();

  const folder = mkdtempSync(join(tmpdir(), 'replank-account-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const stack = await startStack(
    clusters,
    {
      clock,
      agent: () => (instanceId, command) => deliver(having('id', instanceId), instanceId, command),
      cloud: serveCloud(cloud),
      kubeconfig: async (name) => kubeconfigs.get(name) ?? '',
      uploadAddress: '127.0.0.1',
    },
    folder,
  );
  const announced: StateChangedEvent['detail'][] = [];
  stack.onEvent((event) => {
    if (event['detail-type'] === STATE_CHANGED) announced.push(StateChangedEvent.parse(event).detail);
  });
  return {
    stack,
    clock,
    worlds,
    announced,
    /** From now on the cluster's API takes requests, and never answers. */
    cutOff: (name: string) => silent.add(name),
    connection: await connectToDeployment(SIMULATED, stack.config, () => clock.now()),
    deadLetters: () =>
      readFileSync(join(folder, 'dead-letters.jsonl'), { encoding: 'utf8', flag: 'a+' }).split('\n').filter(Boolean),
    async untilIdle() {
      while (stack.isBusy(0)) await sleep(20);
    },
  };
}
