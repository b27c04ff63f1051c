/** What a run has changed and not put back, in a few lines however large the cluster is. */

import { listNames, namesOf } from '../../core/api/findings.ts';
import { counted } from '../../core/counted.ts';
import { groupBy } from '../../core/grouping.ts';
import { entriesOf } from '../../core/kubeadm/components.ts';
import { tagOf } from '../../core/policy/version.ts';
import type { Step, StepKind } from '../../core/procedures/steps.ts';
import { isControlPlane, type Swap } from '../../core/run/records.ts';
import { completesUpgrade } from '../../core/run/state-intervals.ts';
import type { RunDetails } from './details.ts';

/** Whether a swapped manifest is still on its node. A restore marks the swaps as undone, but leaves their manifests. */
function isStillApplied(swap: Swap, { finished }: RunDetails) {
  if (!swap.undone) return Boolean(swap.hashAfter ?? swap.stays);
  const hashWait = finished.findLast(
    ({ step }) =>
      step.kind === 'wait-for-hash' &&
      step.node?.instanceId === swap.instanceId &&
      step.components?.includes(swap.component),
  );
  const last = finished.findLast(({ step }) => step.kind === 'plan' || step.phase === 'restore');
  return last?.step.phase === 'restore' && hashWait?.direction === 'forward';
}

/** A node's record is from the latest plan, so only earlier plans have the versions that the run began with. */
function components(details: RunDetails) {
  const { nodes, plans, swaps, run } = details;
  const planned = plans.flatMap(({ changes }) => changes.filter(({ method }) => ['swap', 'renew'].includes(method)));
  const changed = nodes.filter(isControlPlane).map(({ name, instanceId, controlPlane }) => {
    const changes = entriesOf(controlPlane.manifests).flatMap(([component, { before, after }]) => {
      const first = planned.find((each) => each.subject === name && each.component === component);
      const swap = swaps.find((each) => each.instanceId === instanceId && each.component === component);
      const placed = swap && isStillApplied(swap, details) ? after : undefined;
      const tag = tagOf((placed ?? before).image);
      if (!first) return [];
      if (tag !== first.from) return { component, what: `at ${tag}` };
      const wasDone = !after && first.from === first.to && run.hop?.isLast;
      return placed || wasDone ? { component, what: first.method === 'renew' ? 'renewed' : 'reconfigured' } : [];
    });
    const alike = [...groupBy(changes, ({ what }) => [what])];
    const short = (component: string) => component.replace('kube-', '');
    return { name, text: alike.map(([what, all]) => `${all.map((each) => short(each.component)).join(', ')} ${what}`) };
  });
  return [...groupBy(changed, ({ text }) => (text.length > 0 ? [text.join(' and ')] : []))].map(
    ([text, all]) => `${namesOf(all)}: ${text}`,
  );
}

/** The subjects of the finished steps of one kind, except those that have been undone since. */
function stillDone(
  { finished }: RunDetails,
  kind: StepKind,
  subjectOf: (step: Step) => string | undefined,
  undo = kind,
) {
  const subjects = new Set<string | undefined>();
  for (const { step, direction } of finished) {
    if (step.kind === kind && direction === 'forward') subjects.add(subjectOf(step));
    else if (step.kind === undo) subjects.delete(subjectOf(step));
  }
  return [...subjects].filter((subject) => subject !== undefined);
}

function objects(details: RunDetails) {
  const subjectOf = ({ addon }: Step) => addon ?? "kubeadm's configuration";
  return (['commit', 'upgrade-addon'] as const).flatMap((kind) =>
    stillDone(details, kind, subjectOf, 'restore-objects'),
  );
}

function controlPlaneNodes(details: RunDetails) {
  const kubelets = stillDone(details, 'upgrade-kubelet', ({ node }) => node?.name);
  // A node that has begun to leave the control plane always finishes leaving, even during a rollback.
  const retired = details.finished.flatMap(({ step }) => (step.kind === 'retire-member' && step.node?.name) || []);
  return [
    ...(kubelets.length > 0 ? [`the kubelet on ${listNames(kubelets)}`] : []),
    ...(retired.length > 0 ? [`${listNames(retired)} retired from the control plane`] : []),
  ];
}

/** How many of the workers in the latest plan have not been upgraded yet. */
function workersLeft({ nodes, plans, stateIntervals }: RunDetails) {
  const past = new Set(
    [...nodes.filter(isControlPlane), ...stateIntervals.filter(completesUpgrade)].map(({ name }) => name),
  );
  const { changes = [] } = plans.findLast((plan) => plan.changes.length > 0) ?? {};
  return changes.filter(({ component, subject }) => component === 'kubelet' && !past.has(subject)).length;
}

function pools(details: RunDetails) {
  const withNewAmi = stillDone(details, 'set-image', ({ pool }) => pool);
  const byPool = groupBy(details.stateIntervals.filter(completesUpgrade), ({ pool }) => [pool]);
  const done = [...byPool].map(([pool, intervals]) => {
    const count = new Set(intervals.map(({ instanceId }) => instanceId)).size;
    return `${counted(count, 'node')} of ${pool} ${intervals[0].state === 'upgrading' ? 'upgraded' : 'replaced'}`;
  });
  const left = details.run.state === 'succeeded' ? 0 : workersLeft(details);
  return [
    ...(done.length > 0 ? [[...done, ...(left > 0 ? [`${left} to go`] : [])].join(', ')] : []),
    ...(withNewAmi.length > 0 ? [`the AMI of ${listNames(withNewAmi)}`] : []),
  ];
}

const data = ({ finished }: RunDetails) =>
  finished.some(({ step }) => step.kind === 'restore-etcd') ? ["etcd's data, restored from the snapshot"] : [];

export const changedIn = (details: RunDetails) =>
  [data, components, objects, controlPlaneNodes, pools].flatMap((part) => part(details));
