import { NotYet } from '../../../core/run/errors.ts';
import type { ControlPlaneNode } from '../../../core/run/records.ts';
import { findInstance, isGoing } from '../../clients/ec2/instances.ts';
import { deregister, register, targetsOf } from '../../clients/load-balancing/targets.ts';
import { done, type StepFunction, waiting, within } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';
import { isDownAlready, requireSpare } from '../gate.ts';

type Target = ControlPlaneNode['controlPlane']['targets'][number];

async function look(target: Target) {
  const all = await targetsOf(target.group);
  const own = all.find(({ id, port }) => id === target.id && port === target.port);
  return {
    target,
    state: own?.state ?? 'unused',
    othersServe: all.some((each) => each !== own && each.state === 'healthy'),
  };
}

/** The step's own deadline allows for a load balancer's longest delay, which is too long to wait for a sick cluster. */
const GATE_SECONDS = 300;

async function requireOthersServe(hand: InHand) {
  await requireSpare(hand);
  const alone = (await Promise.all(hand.node.controlPlane.targets.map(look))).find(({ othersServe }) => !othersServe);
  if (alone) throw new NotYet(`${hand.node.name} cannot be spared: ${alone.target.group} has no other healthy target`);
}

/** A node that goes for good is always deregistered, and so is a self-hosted API server, which may be ended without warning. */
const staysRegistered = ({ run, step, node }: InHand) =>
  run.settings.leaveBalancerBy === 'health-checks' && step.phase !== 'replacement' && !node.controlPlane.selfHosted;

export const leave: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { node, records } = hand;
  const { targets } = node.controlPlane;
  // Its health checks have taken it out. Deregistering it would only add minutes to an outage.
  if (!node.outOfService && (await isDownAlready(hand))) {
    await records.put('node', node.instanceId, { ...node, outOfService: true });
    return done('its API server is down');
  }
  if (!node.outOfService) {
    await within(GATE_SECONDS, context.run, requireOthersServe(hand));
    await records.put('node', node.instanceId, { ...node, outOfService: true });
  }
  if (staysRegistered(hand)) return done(targets.length > 0 ? 'left to its health checks' : undefined);
  for (const { target, state } of await Promise.all(targets.map(look))) await deregister(target, state);
  const remaining = (await Promise.all(targets.map(look))).find(({ state }) => state !== 'unused');
  return remaining && !(await isDownAlready(hand))
    ? waiting(`the load balancer has yet to let go of ${node.name}, which is ${remaining.state}`)
    : done();
};

export const rejoin: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { node, records, witness, step } = hand;
  const { targets } = node.controlPlane;
  const instance = await findInstance(node.instanceId);
  const isGone = !instance || isGoing(instance);
  if (!isGone) {
    // Auto Scaling must not get back a node that does not serve. Only a fresh registration proves that it does.
    const isUnproven = targets.length === 0 || staysRegistered(hand);
    const { components = isUnproven ? ['kube-apiserver' as const] : [] } = step;
    const seen = components.length > 0 ? await witness(components) : {};
    const sick = components.find((component) => !seen[component]?.healthy);
    if (sick) return waiting(`${sick} on ${node.name} is not healthy`);

    for (const target of targets) await register(target);
    const unready = (await Promise.all(targets.map(look))).find(({ state }) => state !== 'healthy');
    if (unready)
      return waiting(`expected ${node.name} to be healthy in ${unready.target.group}, and saw ${unready.state}`);
  }
  await records.put('node', node.instanceId, { ...node, outOfService: false });
  return done(isGone ? 'its instance is gone' : undefined);
};
