import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { cacheFolder } from '#assets';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { serveCloud } from '../cloud/serve.ts';
import type { Agent } from '../services/run-command.ts';
import { startStack } from '../stack.ts';
import { synthesize } from '../synthesis.ts';
import { VirtualClock } from '../virtual-clock.ts';
import { deliver } from './agent.ts';
import { serveKubernetes } from './kubernetes.ts';
import { privateEndpoint } from './private-endpoint.ts';
import { type Shape, SIMULATED, settingsFor } from './shape.ts';
import { World } from './world.ts';

/** Every simulation has the same stack, and each works on a copy. */
const CACHE = cacheFolder('simulated');

/** Where faults can be put in: before an endpoint, and before the nodes' agents. */
export interface Interference {
  gateway?(url: string): Promise<string>;
  agent?(faithful: Agent): Agent;
  /** Settings that change the stack itself. With `RELAY` among them, the API is private. */
  deployed?: Partial<ClusterSettings>;
}

export const kubeconfigFor = (server: string, token: string, cluster?: object) =>
  JSON.stringify({
    'current-context': 'simulated',
    contexts: [{ name: 'simulated', context: { cluster: 'simulated', user: 'replank' } }],
    // The client takes plain HTTP only with this.
    clusters: [{ name: 'simulated', cluster: cluster ?? { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'replank', user: { token } }],
  });

/** The synthesized stack, on a virtual clock, around a simulated cluster. */
export async function startSimulation(
  shape: Shape,
  { gateway, agent = (faithful) => faithful, deployed }: Interference = {},
) {
  // Each world has its own settings, so the stack needs the URL for approvals in case one asks for them.
  const approval = { ...SIMULATED.settings.approval, required: true };
  const entry = { ...SIMULATED, settings: { ...SIMULATED.settings, approval, ...deployed } };
  const folder = mkdtempSync(join(tmpdir(), 'replank-simulation-'));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  process.once('exit', remove);
  const synthesized = await synthesize([entry], deployed ? `${CACHE}-otherwise` : CACHE);
  cpSync(synthesized, join(folder, 'synthesized', basename(synthesized)), { recursive: true });

  const clock = new VirtualClock();
  let world = new World(clock, shape);

  const token = crypto.randomUUID();
  const api = createServer(serveKubernetes(() => world, token));
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(api.address() as AddressInfo).port}`;
  const server = (await gateway?.(url)) ?? url;
  const hidden = deployed?.relay && (await privateEndpoint(server));
  let kubeconfig = kubeconfigFor(server, token, hidden?.cluster);

  const secrets = new Map<string, string>();
  const stack = await startStack(
    [entry],
    {
      clock,
      gateway,
      privateEndpoint: hidden,
      agent: () => agent((instanceId, command) => deliver(world, instanceId, command)),
      cloud: (request, response) => serveCloud(world.cloud)(request, response),
      kubeconfig: async () => kubeconfig,
      secrets,
      settings: () => ({ ...settingsFor(world.shape), relay: deployed?.relay }),
      admits: (action) => world.throttle.admits(action),
      uploadAddress: '127.0.0.1',
    },
    folder,
  );
  return {
    ...stack,
    clock,
    world: () => world,
    token,
    kubeconfig,
    /** What else Secrets Manager has. */
    secrets,
    /** Puts something else in the cluster's secret. */
    storeSecret(text: string) {
      kubeconfig = text;
    },
    /** Puts a fresh cluster under the same stack, whose functions stay warm. */
    reset(next: Shape) {
      world.end();
      world = new World(clock, next);
      return world;
    },
    async close() {
      api.close().closeAllConnections();
      hidden?.close();
      await stack.close();
      process.off('exit', remove);
      remove();
    },
  };
}
export type Simulation = Awaited<ReturnType<typeof startSimulation>>;
