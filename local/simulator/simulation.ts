import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { cacheFolder } from '#assets';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { Hooks } from '../../core/api/hooks.ts';
import { serveCloud } from '../cloud/serve.ts';
import { listenOnFreePort } from '../endpoint.ts';
import type { Environment } from '../environment.ts';
import type { Agent } from '../services/run-command.ts';
import { startStack } from '../stack.ts';
import { synthesize } from '../synthesis.ts';
import { VirtualClock } from '../virtual-clock.ts';
import { deliver } from './agent.ts';
import { HOOK_DOCUMENT, SIMULATED_HOOK } from './hooks.ts';
import { serveKubernetes } from './kubernetes.ts';
import { privateEndpoint } from './private-endpoint.ts';
import { AMI_PARAMETERS, type Shape, SIMULATED, settingsFor, withPool } from './shape.ts';
import { World } from './world.ts';

/** The stack is synthesized into this cache once, and each simulation works on a copy. */
const CACHE = cacheFolder('simulated');

/** Hooks for injecting faults: a proxy in front of each endpoint, and a wrapper around the nodes' SSM agent. */
export interface FaultHooks {
  gateway?(url: string): Promise<string>;
  agent?(original: Agent): Agent;
  /** Settings that change the synthesized stack. With `relay: RELAY`, the API endpoint is private. */
  deployed?: Partial<ClusterSettings>;
  deployment?: Environment['deployment'];
}

export const kubeconfigFor = (server: string, token: string, cluster?: object) =>
  JSON.stringify({
    'current-context': 'simulated',
    contexts: [{ name: 'simulated', context: { cluster: 'simulated', user: 'replank' } }],
    // The Kubernetes client accepts plain HTTP only with insecure-skip-tls-verify.
    clusters: [{ name: 'simulated', cluster: cluster ?? { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'replank', user: { token } }],
  });

/** Starts the synthesized stack on a virtual clock, connected to a simulated cluster. */
export async function startSimulation(
  shape: Shape,
  { gateway, agent = (original) => original, deployed, deployment }: FaultHooks = {},
) {
  // Each world has its own settings and may require approval, so the stack always has the approval URL.
  const approval = { ...SIMULATED.settings.approval, required: true };
  // Likewise, its roles may always call the simulated hooks and read the parameters of AMIs.
  const hooks = Hooks.parse([
    { name: 'function', at: 'before-run', lambda: SIMULATED_HOOK },
    { name: 'document', at: 'before-run', document: SIMULATED_HOOK },
  ]);
  const { pools } = settingsFor({ ...shape, settings: withPool({ amis: `resolve:ssm:${AMI_PARAMETERS}/{minor}` }) });
  const entry = { ...SIMULATED, settings: { ...SIMULATED.settings, approval, hooks, pools, ...deployed } };
  const folder = mkdtempSync(join(tmpdir(), 'replank-simulation-'));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  process.once('exit', remove);
  const synthesized = await synthesize([entry], deployed ? `${CACHE}-otherwise` : CACHE, deployment);
  cpSync(synthesized, join(folder, 'synthesized', basename(synthesized)), { recursive: true });

  const clock = new VirtualClock();
  let world = new World(clock, shape);

  const token = crypto.randomUUID();
  const api = createServer(serveKubernetes(() => world, token));
  const url = `http://127.0.0.1:${await listenOnFreePort(api, '127.0.0.1')}`;
  const server = (await gateway?.(url)) ?? url;
  const privateApi = deployed?.relay && (await privateEndpoint(server));
  let kubeconfig = kubeconfigFor(server, token, privateApi?.cluster);

  const secrets = new Map<string, string>();
  const parameters = new Map<string, string>();
  const documents = new Map<string, unknown>([[SIMULATED_HOOK, HOOK_DOCUMENT]]);
  const stack = await startStack(
    [entry],
    {
      clock,
      gateway,
      privateEndpoint: privateApi,
      deployment,
      agent: () => agent((instanceId, command) => deliver(world, instanceId, command)),
      cloud: (request, response) => serveCloud(world.cloud)(request, response),
      kubeconfig: async () => kubeconfig,
      secrets,
      parameters,
      functions: new Map([[SIMULATED_HOOK, async (event: unknown) => world.hooks.call(event)]]),
      documents,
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
    /** Further secrets in Secrets Manager, by name. */
    secrets,
    /** Further parameters in Parameter Store, by name. */
    parameters,
    /** SSM documents that are not the stack's own, by name. */
    documents,
    /** Replaces the kubeconfig in the cluster's secret. */
    storeSecret(text: string) {
      kubeconfig = text;
    },
    /** Replaces the cluster with a new cluster. The stack keeps running, and its functions stay warm. */
    reset(next: Shape) {
      world.end();
      world = new World(clock, next);
      return world;
    },
    async close() {
      api.close().closeAllConnections();
      privateApi?.close();
      await stack.close();
      process.off('exit', remove);
      remove();
    },
  };
}
export type Simulation = Awaited<ReturnType<typeof startSimulation>>;
