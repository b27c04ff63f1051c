/** Taking a whole hop back: the control plane, and everything that was changed after it. */

import { some } from '../api/findings.ts';
import { servedBy } from '../policy/hops.ts';
import { sameVersion } from '../policy/version.ts';
import type { Swap } from '../run/records.ts';
import { isControlPlane } from '../run/records.ts';
import type { WayBack } from './after-failure.ts';
import { closing, halt, rolledBack } from './after-failure.ts';
import { TIDY_UP } from './route.ts';
import { stepsOn, when } from './sequences.ts';
import type { Step, StepKind } from './steps.ts';
import type { Wreck } from './undoing.ts';
import { downOn, everyNodeBack, withCordonsLifted, withScalingSuspended } from './undoing.ts';

/** Kubelets change only in a hop that gives the API servers another version. Otherwise none has an older one to go back to. */
const changesVersion = ({ nodes }: Wreck) =>
  nodes.filter(isControlPlane).some(({ controlPlane }) => {
    const { before, after = before } = controlPlane.manifests['kube-apiserver'];
    return !sameVersion(servedBy(before), servedBy(after));
  });

/** A new kubelet restarts static pods, so a control-plane node is out of service for the old one too. */
const kubeletBack = ({ node, attempt }: Step): Step[] =>
  (['drain', 'leave-balancer', 'upgrade-kubelet', 'rejoin-balancer', 'uncordon'] as const).map((kind) => ({
    kind,
    phase: 'node',
    node,
    attempt: kind === 'upgrade-kubelet' ? attempt : undefined,
  }));

/**
 * Undoes what came after the control plane. kubeadm's configuration and the AMIs go first, since the nodes that
 * replace upgraded workers are launched from them.
 */
function laterChangesBack(wreck: Wreck): Step[] {
  const { begun = [], windows = [], nodes, reports } = wreck;
  if (!wreck.committed || wreck.isIrreversible) return [];
  const isThere = (step: Step) => !step.node || nodes.some(({ instanceId }) => instanceId === step.node?.instanceId);
  const changes = begun.filter(isThere).toReversed();
  const those = (...kinds: StepKind[]) => changes.filter(({ kind }) => kinds.includes(kind));
  const [node] = nodes.filter(({ instanceId }) =>
    reports?.some((each) => each.instanceId === instanceId && each.state === 'answered'),
  );
  const through = node && { name: node.name, instanceId: node.instanceId };
  const pools = windows.flatMap(({ kind, pool }): Step[] => (kind ? [{ kind, phase: 'node', pool }] : []));
  return [
    ...those('commit', 'upgrade-addon').map(
      ({ addon, attempt }): Step => ({ kind: 'restore-objects', phase: 'cluster', node: through, addon, attempt }),
    ),
    ...those('set-image'),
    ...pools.filter((step) => windows.some(({ pool, turns }) => pool === step.pool && turns.length > 0)),
    ...when(
      changesVersion(wreck),
      ...pools.map((step) => ({ ...step, reverts: true })),
      ...those('upgrade-kubelet').flatMap(kubeletBack),
    ),
    ...when(Boolean(wreck.untidy), TIDY_UP),
  ];
}

/**
 * The order of an operator's rollback. No kubelet should be newer than an API server, so the nodes go first, unless the
 * control plane is too sick to drain them.
 */
export function everythingBack(wreck: Wreck) {
  const [controlPlane, later] = [everyNodeBack(wreck), laterChangesBack(wreck)];
  const isSick = wreck.reports?.some(({ down }) => down.length > 0) || wreck.nodes.some((node) => node.outOfService);
  const steps = isSick ? [...controlPlane, ...later] : [...later, ...controlPlane];
  return withScalingSuspended(withCordonsLifted(steps, wreck), wreck);
}

/** A member is not healthy until enough others run, so where several are down all get their old manifests before any is awaited. */
function quorumBack(wreck: Wreck) {
  const down = wreck.nodes.filter(
    (node) =>
      downOn(wreck, node).includes('etcd') &&
      wreck.swaps.some(({ instanceId, component }) => instanceId === node.instanceId && component === 'etcd'),
  );
  const steps = down.flatMap((node) =>
    (['upgrade-etcd', 'refresh-kubelet'] as const).map((kind) => stepsOn(node, 'control-plane')(kind)),
  );
  return down.length > 1 ? steps : [];
}

/**
 * The way out of an API outage: the control plane first, and then what had changed after it. `without` are the nodes on
 * which that has failed already. `stay` are the healthy etcd members, where restarting one would cost the quorum.
 */
export function recovery(whole: Wreck, without: string[]): WayBack & { stay: Swap[] } {
  const { reports = [], at } = whole;
  const absent = reports.filter(({ state, instanceId }) => state !== 'answered' || without.includes(instanceId));
  const isPresent = (subject: { instanceId: string }) =>
    !absent.some(({ instanceId }) => instanceId === subject.instanceId);
  const stay = whole.swaps.filter(
    (swap) =>
      absent.length > 0 && swap.component === 'etcd' && isPresent(swap) && !downOn(whole, swap).includes('etcd'),
  );
  const wreck = {
    ...whole,
    nodes: whole.nodes.filter(isPresent),
    swaps: whole.swaps.filter((swap) => isPresent(swap) && !stay.includes(swap)),
  };
  // A kubelet that is half upgraded may be what keeps the static pods from running.
  const kubelet =
    at?.kind === 'upgrade-kubelet' && at.node && isPresent(at.node)
      ? [{ ...at, kind: 'restore-kubelet' } as const]
      : [];
  const controlPlane = [...kubelet, ...quorumBack(wreck), ...everyNodeBack(wreck)];
  const withScaling = (steps: Step[]) => withScalingSuspended(steps, wreck);
  const stranded = absent.filter(({ state }) => state !== 'gone').map(({ name }) => name);
  const lead = 'No API server was serving, so the control plane went back first.';
  if (stranded.length > 0) {
    const { steps, ...outcome } = halt(
      `${lead} That did not work on ${some(stranded)}. Repair that, and roll back again.`,
    );
    return { ...outcome, stay, steps: [...withScaling(controlPlane), ...steps] };
  }
  if (wreck.isIrreversible)
    return { stay, ...closing('parked', `${lead} What was changed after it stays.`, withScaling(controlPlane)) };
  const steps = withScaling(withCordonsLifted([...controlPlane, ...laterChangesBack(wreck)], wreck));
  const { message, ...way } = rolledBack(wreck, steps);
  const gone = absent.map(({ name }) => ` The instance of ${name} is gone.`).join('');
  return { ...way, stay, message: `${lead} ${message}${gone}` };
}
