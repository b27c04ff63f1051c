/** What a run has changed and not put back, in a few lines however large the cluster is. */

import { some } from '../../core/api/findings.ts';
import { groupBy } from '../../core/grouping.ts';
import { entriesOf } from '../../core/kubeadm/components.ts';
import { tagOf } from '../../core/policy/version.ts';
import type { Step, StepKind } from '../../core/procedures/steps.ts';
import { isControlPlane, type Swap } from '../../core/run/records.ts';
import { completes } from '../../core/run/state-intervals.ts';
import { counted } from '../terminal.ts';
import type { Dossier } from './details.ts';

/** A restore lets go of the swaps, and leaves their manifests in place. */
function stands(swap: Swap, { finished }: Dossier) {
  if (!swap.undone) return Boolean(swap.hashAfter ?? swap.stays);
  const proof = finished.findLast(
    ({ step }) =>
      step.kind === 'wait-for-hash' &&
      step.node?.instanceId === swap.instanceId &&
      step.components?.includes(swap.component),
  );
  const last = finished.findLast(({ step }) => step.kind === 'plan' || step.phase === 'restore');
  return last?.step.phase === 'restore' && proof?.direction === 'forward';
}

/** A node's record is as the latest plan found it, so only the plans before it tell where the run began. */
function components(dossier: Dossier) {
  const { nodes, plans, swaps, run } = dossier;
  const planned = plans.flatMap(({ changes }) => changes.filter(({ method }) => ['swap', 'renew'].includes(method)));
  const changed = nodes.filter(isControlPlane).map(({ name, instanceId, controlPlane }) => {
    const moves = entriesOf(controlPlane.manifests).flatMap(([component, { before, after }]) => {
      const first = planned.find((each) => each.subject === name && each.component === component);
      const swap = swaps.find((each) => each.instanceId === instanceId && each.component === component);
      const placed = swap && stands(swap, dossier) ? after : undefined;
      const tag = tagOf((placed ?? before).image);
      if (!first) return [];
      if (tag !== first.from) return { component, what: `at ${tag}` };
      const wasDone = !after && first.from === first.to && run.hop?.isLast;
      return placed || wasDone ? { component, what: first.method === 'renew' ? 'renewed' : 'reconfigured' } : [];
    });
    const alike = [...groupBy(moves, ({ what }) => [what])];
    const short = (component: string) => component.replace('kube-', '');
    return { name, text: alike.map(([what, all]) => `${all.map((each) => short(each.component)).join(', ')} ${what}`) };
  });
  return [...groupBy(changed, ({ text }) => (text.length > 0 ? [text.join(' and ')] : []))].map(
    ([text, all]) => `${some(all.map(({ name }) => name))}: ${text}`,
  );
}

/** The subjects of the steps of a kind that were done, and not undone since. */
function standing({ finished }: Dossier, kind: StepKind, subjectOf: (step: Step) => string | undefined, undo = kind) {
  const subjects = new Set<string | undefined>();
  for (const { step, direction } of finished) {
    if (step.kind === kind && direction === 'forward') subjects.add(subjectOf(step));
    else if (step.kind === undo) subjects.delete(subjectOf(step));
  }
  return [...subjects].filter((subject) => subject !== undefined);
}

function objects(dossier: Dossier) {
  const subjectOf = ({ addon }: Step) => addon ?? "kubeadm's configuration";
  return (['commit', 'upgrade-addon'] as const).flatMap((kind) =>
    standing(dossier, kind, subjectOf, 'restore-objects'),
  );
}

function controlPlaneNodes(dossier: Dossier) {
  const kubelets = standing(dossier, 'upgrade-kubelet', ({ node }) => node?.name);
  // A node that has begun to leave finishes that, whichever way the run is going.
  const retired = dossier.finished.flatMap(({ step }) => (step.kind === 'retire-member' && step.node?.name) || []);
  return [
    ...(kubelets.length > 0 ? [`the kubelet on ${some(kubelets)}`] : []),
    ...(retired.length > 0 ? [`${some(retired)} retired from the control plane`] : []),
  ];
}

/** How many workers the latest plan would upgrade that have not been since. */
function workersLeft({ nodes, plans, spells }: Dossier) {
  const past = new Set([...nodes.filter(isControlPlane), ...spells.filter(completes)].map(({ name }) => name));
  const { changes = [] } = plans.findLast((plan) => plan.changes.length > 0) ?? {};
  return changes.filter(({ component, subject }) => component === 'kubelet' && !past.has(subject)).length;
}

function pools(dossier: Dossier) {
  const imaged = standing(dossier, 'set-image', ({ pool }) => pool);
  const done = [...groupBy(dossier.spells.filter(completes), ({ pool }) => [pool])].map(([pool, spells]) => {
    const count = new Set(spells.map(({ instanceId }) => instanceId)).size;
    return `${counted(count, 'node')} of ${pool} ${spells[0].state === 'upgrading' ? 'upgraded' : 'replaced'}`;
  });
  const left = dossier.run.state === 'succeeded' ? 0 : workersLeft(dossier);
  return [
    ...(done.length > 0 ? [[...done, ...(left > 0 ? [`${left} to go`] : [])].join(', ')] : []),
    ...(imaged.length > 0 ? [`the AMI of ${some(imaged)}`] : []),
  ];
}

const data = ({ finished }: Dossier) =>
  finished.some(({ step }) => step.kind === 'restore-etcd') ? ["etcd's data, restored from the snapshot"] : [];

export const changedIn = (dossier: Dossier) =>
  [data, components, objects, controlPlaneNodes, pools].flatMap((part) => part(dossier));
