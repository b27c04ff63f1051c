import { fail } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { SFN } from '@aws-sdk/client-sfn';
import { connect } from '../../cli/deployment.ts';
import type { ResumeOptions } from '../../core/api/intent.ts';
import { ACTION_DETAIL_TYPES, type Verb } from '../../core/api/operator-actions.ts';
import type { Message } from '../../core/api/queue-message.ts';
import { runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../../core/api/request.ts';
import { COMPONENTS, type Component, KUBERNETES_COMPONENTS } from '../../core/kubeadm/components.ts';
import { hasEnded, holdsCluster } from '../../core/run/run.ts';
import { needsExecution } from '../../lambdas/runtime/ownership.ts';
import type { Machine } from '../../local/simulator/machine.ts';
import { type Shape, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { type FaultHooks, startSimulation } from '../../local/simulator/simulation.ts';
import type { World } from '../../local/simulator/world.ts';

/** What Node.js takes beside a function's heap and buffers, rounded up. */
export const RUNTIME_BYTES = 100e6;

function describeComponent(node: Machine, component: Component, { listedPlain }: World['etcd']) {
  const { flags } = node.programOf(component) ?? {};
  if (!flags || !node.isHealthy(component)) return 'down';
  const plain = [
    ...(flags.get('listen-client-urls')?.startsWith('http:') ? ['clients'] : []),
    ...(flags.get('listen-peer-urls')?.startsWith('http:') ? ['peers'] : []),
    ...(component === 'etcd' && listedPlain.has(node) ? ['list'] : []),
  ];
  const emulated = flags.has('emulated-version') ? ` as ${flags.get('emulated-version')}` : '';
  return `${node.versionOf(component)}${emulated}${plain.length > 0 ? ` plain in ${plain.join(', ')}` : ''}`;
}

/** Everything about a cluster that a run may leave changed. */
export function stateOf(world: World) {
  const { controlPlane, machines, cloud, objects, invariants, etcd, pullers, shape, resources } = world;
  const nodes = machines.filter(({ running, node }) => running || node);
  const leftovers = [
    ...[...cloud.instances.values()].flatMap(({ id, state, group, isProtected }) =>
      state === 'running' && (!group || isProtected) ? `${id} is in no group, or still protected` : [],
    ),
    ...nodes.flatMap(({ name, node }) =>
      /replank/.test(JSON.stringify([node?.taints, node?.annotations, node?.labels]))
        ? `${name} still has a mark of replank's`
        : [],
    ),
    ...nodes.flatMap(({ name, forwarding }) => (forwarding?.unit ? `${name} still forwards its API traffic` : [])),
    ...etcd.learners.map(({ name }) => `${name} is still a learner`),
    ...controlPlane.flatMap((node) =>
      [...node.daemonSetPods.keys()].flatMap((each) =>
        node.pods.has(each) ? `${node.name} still has a stand-in for ${each}` : [],
      ),
    ),
    ...[...pullers.sets.keys()].map((nodes) => `a DaemonSet still pulls images on the ${nodes}`),
  ];
  return {
    broken: [...invariants.broken, ...leftovers],
    controlPlane: Object.fromEntries(
      controlPlane.map((node) => [
        node.name,
        (shape.externalEtcd ? KUBERNETES_COMPONENTS : COMPONENTS).map((each) => describeComponent(node, each, etcd)),
      ]),
    ),
    nodes: Object.fromEntries(
      nodes.map(({ name, kubelet, isReady, node }) => [
        name,
        `${kubelet}${isReady ? '' : ' not Ready'}${node?.unschedulable ? ' cordoned' : ''}`,
      ]),
    ),
    targets: cloud.targets.get(resources.targetGroup)?.size,
    groups: Object.values(resources.groups).map((name) => {
      const group = cloud.group(name);
      const { min, desired, max, suspended, templateVersion } = group;
      return {
        size: [min, desired, max],
        suspended: [...suspended],
        ami: cloud.imageOf(group, templateVersion).imageId,
      };
    }),
    objects: { ...objects },
    kubeletSettings: [world.apiObjects, ...nodes].map(
      ({ kubeletConfiguration }) => /^maxPods: (.*)/m.exec(kubeletConfiguration)?.[1],
    ),
  };
}

/** One stack, on which run after run is tried, each on a fresh cluster. */
export async function startTrials(interference: FaultHooks & { settled?(): Promise<unknown> } = {}) {
  const simulation = await startSimulation({ controlPlanes: 1, workers: 1 }, interference);
  const connection = await connect(SIMULATED, simulation.config, () => simulation.clock.now());
  const { runs, send } = connection;
  const sfn = new SFN(simulation.config);
  const cluster = SIMULATED.name;

  async function untilIdle() {
    while (simulation.isBusy(0)) await sleep(2);
  }

  /** Sends an order, and returns its entry in the journal. */
  async function order(verb: Verb, runId?: string, amendment?: ResumeOptions) {
    const id = crypto.randomUUID();
    if (verb === 'rollback' || verb === 'restore') simulation.world().invariants.mayDowngrade = true;
    await send({
      id,
      'detail-type': ACTION_DETAIL_TYPES[verb],
      detail: { cluster, runId, reason: 'a trial', amendment },
    } as Message);
    for (;;) {
      const entry = await runs.journalOf(cluster).findAction(id);
      if (entry) return entry;
      await sleep(10);
    }
  }

  async function begin(shape: Shape, request: Partial<UpgradeRequest> = {}) {
    await untilIdle();
    const last = await runs.lastOf(cluster);
    if (last && holdsCluster(last)) await order('unlock').then(untilIdle);
    const world = simulation.reset(shape);
    await simulation.clock.skip(1);
    const before = stateOf(world);
    const id = crypto.randomUUID();
    const runId = runIdOf(cluster, id);
    const current = async () => (await runs.find(runId)) ?? fail(`Run ${runId} has not started.`);

    /** Waits until the run has ended, and nothing is about to wake it. */
    async function end() {
      for (let quietMinutes = 0; ; quietMinutes++) {
        await untilIdle();
        const run = await current();
        if (hasEnded(run) && !(await needsExecution(runs, run))) break;
        if (quietMinutes === 30) fail(`Nothing has come for the run in half an hour: ${JSON.stringify(run)}`);
        await simulation.clock.skip(60);
      }
      // Time for whatever is still on its way to arrive, and for Auto Scaling to act on what it finds.
      await simulation.clock.skip(240);
      await interference.settled?.();
      await simulation.clock.skip(60);
      await untilIdle();
      const run = await current();
      return { run, state: run.state, message: run.outcome?.message ?? '', world, before, after: stateOf(world) };
    }

    return {
      requestId: id,
      runId,
      world,
      before,
      current,
      end,
      start: () => send({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster, to: TO, ...request } }),
      order: (verb: Verb, amendment?: ResumeOptions) => order(verb, runId, amendment),
      /** Lets time pass, with a scheduled pass in each minute and whatever that sets going. */
      async wait(seconds: number) {
        for (const until = simulation.clock.now() + seconds * 1000; simulation.clock.now() < until; await untilIdle())
          await simulation.clock.skip(60);
      },
      /** As "Stop execution" in the console. */
      async stop() {
        const executionArn = (await current()).lease?.execution;
        if (executionArn) await sfn.stopExecution({ executionArn });
        return executionArn;
      },
    };
  }

  async function upgrade(shape: Shape, request?: Partial<UpgradeRequest>) {
    const trial = await begin(shape, request);
    await trial.start();
    return { ...trial, ...(await trial.end()) };
  }
  /** Sends one more request to the present cluster, and waits for its run's end. */
  async function ask(request: Partial<UpgradeRequest>) {
    const id = crypto.randomUUID();
    await send({ id, 'detail-type': UPGRADE_REQUESTED, detail: { cluster, ...request } });
    await untilIdle();
    const run = (await runs.find(runIdOf(cluster, id))) ?? fail('The request was refused.');
    return { run, plan: await runs.recordsOf(run.id).plan() };
  }
  return { simulation, connection, sfn, begin, upgrade, ask };
}
export type Trials = Awaited<ReturnType<typeof startTrials>>;
export type Trial = Awaited<ReturnType<Trials['begin']>>;
