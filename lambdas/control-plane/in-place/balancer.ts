import { NotYet } from '../../../core/run/errors.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { findInstance, isShuttingDownOrTerminated } from '../../clients/ec2/instances.ts';
import { deregister, register, targetsOf } from '../../clients/load-balancing/targets.ts';
import { done, waiting, within } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { isDownAlready, requireSafeToStop } from '../safety-checks.ts';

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

export const leave = controlPlaneStep(async (context) => {
  const { node, records } = context;
  const { targets } = node.controlPlane;
  if (!node.outOfService) {
    const isDown = await isDownAlready(context);
    if (!isDown) await within(SAFETY_CHECK_SECONDS, context.run, requireOthersServe(context));
    await records.put('node', node.instanceId, { ...node, outOfService: true });
    // The load balancer's health checks have already taken the node out. Deregistering would add minutes to an outage.
    if (isDown) return done('its API server is down');
  }
  if (staysRegistered(context))
    return done(targets.length > 0 ? "left to the load balancer's health checks" : undefined);
  for (const { target, state } of await readTargets(node)) await deregister(target, state);
  const remaining = (await readTargets(node)).find(({ state }) => state !== 'unused');
  return remaining && !(await isDownAlready(context))
    ? waiting(`the load balancer is still deregistering ${node.name}, which is ${remaining.state}`)
    : done();
});

export const rejoin = controlPlaneStep(async (context) => {
  const { node, records, readStatus, step } = context;
  const { targets } = node.controlPlane;
  const instance = await findInstance(node.instanceId);
  const isGone = !instance || isShuttingDownOrTerminated(instance);
  if (!isGone) {
    // Auto Scaling must not resume with a node that does not serve. The load balancer proves that the node serves only
    // after a fresh registration, so in the other cases the node itself is asked.
    const mustAskNode = targets.length === 0 || staysRegistered(context);
    const { components = mustAskNode ? ['kube-apiserver' as const] : [] } = step;
    const seen = components.length > 0 ? await readStatus(components) : {};
    const unhealthy = components.find((component) => !seen[component]?.healthy);
    if (unhealthy) return waiting(`${unhealthy} on ${node.name} is not healthy`);

    for (const target of targets) await register(target);
    const unready = (await readTargets(node)).find(({ state }) => state !== 'healthy');
    if (unready)
      return waiting(`expected ${node.name} to be healthy in ${unready.target.group}, and saw ${unready.state}`);
  }
  await records.put('node', node.instanceId, { ...node, outOfService: false });
  return done(isGone ? 'its instance is gone' : undefined);
});
