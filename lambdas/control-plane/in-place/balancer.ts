import { awaitAll } from '../../../core/await-all.ts';
import { BY_FORWARDING } from '../../../core/procedures/estimate.ts';
import { NotYet } from '../../../core/run/errors.ts';
import type { ControlPlaneNode, NodeRecord } from '../../../core/run/records.ts';
import { findInstance, isShuttingDownOrTerminated } from '../../clients/ec2/instances.ts';
import { deregister, register, targetsOf } from '../../clients/load-balancing/targets.ts';
import { done, waiting, within } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { isDownAlready, requireSafeToStop } from '../safety-checks.ts';
import { endForwardingOnceReady, startAndProveForwarding, startForwarding, stopForwarding } from './forwarding.ts';
import { sendStopChecksAhead } from './manifest-swap.ts';

/** The state of each of a node's targets, and whether its target group has another healthy target. */
const readTargets = ({ controlPlane }: ControlPlaneNode) =>
  Promise.all(
    controlPlane.targets.map(async (target) => {
      const all = await targetsOf(target.group);
      const own = all.find(({ id, port }) => id === target.id && port === target.port);
      const othersServe = all.some((each) => each !== own && each.state === 'healthy');
      return { target, state: own?.state ?? 'unused', othersServe };
    }),
  );

/** The step's own timeout allows for the longest deregistration delay, which is too long for an unhealthy cluster. */
const SAFETY_CHECK_SECONDS = 300;

async function requireOthersServe(context: ControlPlaneContext) {
  const { node } = context;
  await requireSafeToStop(context);
  const alone = (await readTargets(node)).find(({ othersServe }) => !othersServe);
  if (alone)
    throw new NotYet(`${node.name} cannot be taken out of service: ${alone.target.group} has no other healthy target`);
}

/**
 * A node that is being replaced is always deregistered. So is a self-hosted API server, which may stop without warning.
 */
const staysRegistered = ({ run, step, node }: ControlPlaneContext) =>
  run.settings.leaveBalancerBy === 'health-checks' && step.phase !== 'replacement' && !node.controlPlane.selfHosted;

const mayForward = ({ run, node, step }: ControlPlaneContext) =>
  run.settings.leaveBalancerBy === 'forwarding' &&
  node.controlPlane.canForward &&
  !node.forwardingFailure &&
  step.phase !== 'replacement';

async function saveNode(context: ControlPlaneContext, change: Partial<NodeRecord>) {
  const node = { ...context.node, ...change, controlPlane: context.node.controlPlane };
  await context.records.put('node', node.instanceId, node);
  return { ...context, node };
}

async function deregisterNode(context: ControlPlaneContext) {
  const { node } = context;
  for (const { target, state } of await readTargets(node)) await deregister(target, state);
  const remaining = (await readTargets(node)).find(({ state }) => state !== 'unused');
  return remaining && !(await isDownAlready(context))
    ? waiting(`the load balancer is still deregistering ${node.name}, which is ${remaining.state}`)
    : done(node.forwardingFailure && `deregistered, since it could not forward: ${node.forwardingFailure}`);
}

/** A node whose forwarding does not work is deregistered after all. */
async function forward(context: ControlPlaneContext) {
  if (context.node.forwarding === 'proven') {
    // In a rollback, the node may have stopped forwarding as soon as its new API server was ready.
    await awaitAll([startForwarding(context), sendStopChecksAhead(context)]);
    return done(BY_FORWARDING);
  }
  const [forwardingFailure] = await awaitAll([startAndProveForwarding(context), sendStopChecksAhead(context)]);
  if (!forwardingFailure) {
    await saveNode(context, { forwarding: 'proven' });
    return done(BY_FORWARDING);
  }
  if (await isDownAlready(context)) return done('its API server is down');
  return giveUpForwarding(await saveNode(context, { forwardingFailure }));
}

async function giveUpForwarding(context: ControlPlaneContext) {
  await stopForwarding(context, []);
  return deregisterNode(await saveNode(context, { forwarding: undefined }));
}

const IN_NO_TARGET_GROUP = 'nothing to do, since replank sees no target group';

function sendTrafficElsewhere(context: ControlPlaneContext) {
  const { forwarding, forwardingFailure, controlPlane } = context.node;
  if (forwarding) return forwardingFailure ? giveUpForwarding(context) : forward(context);
  if (controlPlane.targets.length === 0) return done(IN_NO_TARGET_GROUP);
  return staysRegistered(context) ? done("left to the load balancer's health checks") : deregisterNode(context);
}

export const leave = controlPlaneStep(async (context) => {
  if (context.node.outOfService) return sendTrafficElsewhere(context);
  if (await isDownAlready(context)) {
    // The load balancer's health checks have already taken the node out. Deregistering would add minutes to an outage.
    await saveNode(context, { outOfService: true });
    return done('its API server is down');
  }
  await within(SAFETY_CHECK_SECONDS, context.run, requireOthersServe(context));
  const forwarding = mayForward(context) ? 'started' : undefined;
  return sendTrafficElsewhere(await saveNode(context, { outOfService: true, forwarding }));
});

export const rejoin = controlPlaneStep(async (context) => {
  const { node, readStatus, step } = context;
  const { targets } = node.controlPlane;
  const instance = await findInstance(node.instanceId);
  const isGone = !instance || isShuttingDownOrTerminated(instance);
  if (!isGone) {
    // The node has to be seen serving. A fresh registration proves that, and so does the command that ends forwarding. In the
    // other cases the node is asked.
    const mustAskNode = targets.length === 0 || staysRegistered(context);
    const { components = mustAskNode ? ['kube-apiserver' as const] : [] } = step;
    const seen = components.length > 0 ? await readStatus(components) : {};
    const unhealthy = components.find((component) => !seen[component]?.healthy);
    if (unhealthy) return waiting(`${unhealthy} on ${node.name} is not healthy`);

    if (node.forwarding) await endForwardingOnceReady(context);
    for (const target of targets) await register(target);
    const unready = (await readTargets(node)).find(({ state }) => state !== 'healthy');
    if (unready)
      return waiting(`expected ${node.name} to be healthy in ${unready.target.group}, and saw ${unready.state}`);
  }
  await saveNode(context, { outOfService: false, forwarding: undefined });
  if (isGone) return done('its instance is gone');
  return done(node.forwarding ? BY_FORWARDING : targets.length === 0 ? IN_NO_TARGET_GROUP : undefined);
});
