import { createServer } from 'node:http';
import { afterAll, expect } from 'vitest';
import { Api } from '../../../lambdas/clients/kubernetes/api.ts';
import { deliver } from '../../../local/simulator/agent.ts';
import { serveKubernetes } from '../../../local/simulator/kubernetes.ts';
import { ETCD_TO, GROUPS, SIMULATED } from '../../../local/simulator/shape.ts';
import { kubeconfigFor } from '../../../local/simulator/simulation.ts';
import { World } from '../../../local/simulator/world.ts';
import { VirtualClock } from '../../../local/virtual-clock.ts';
import { describeContract } from '../../contract/contract.ts';
import { onLoopback } from '../loopback.ts';

const clock = new VirtualClock();
const broken: string[] = [];
const world = new World(clock, { controlPlanes: 3, workers: 1, broken });
const server = await onLoopback(createServer(serveKubernetes(() => world, 'token')));
afterAll(server.close);

const named = (node: string) => world.machines.find(({ name }) => name === node) ?? expect.unreachable();

describeContract(async () => {
  // As in the lab.
  world.cloud.group(GROUPS.controlPlane).healthCheckType = 'EC2';
  await clock.skip(1);
  return {
    api: new Api(kubeconfigFor(server.url, 'token')),
    binaries: SIMULATED.settings.binaries,
    etcdImageTag: ETCD_TO,
    addressOf: (node) => named(node).address,
    async deliver(node, command) {
      let delivery = deliver(world, named(node).id, command);
      for (;;) {
        const result = await Promise.race([delivery, clock.skip(0.2)]);
        // The contract is about the node, so a command that Run Command loses on the way is sent again.
        if (result?.staysPending) delivery = deliver(world, named(node).id, command);
        else if (result) return result;
      }
    },
    tick: () => clock.skip(1),
    now: () => clock.now(),
    breakImage: (node, reference) => void broken.push(`${node}/${reference}`),
    collectImage: async (node, image) => named(node).garbageCollected.add(image),
  };
});
