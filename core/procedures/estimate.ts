import { meanBy } from 'es-toolkit';
import { groupBy } from '../grouping.ts';
import type { NodeRecord, RecordOf } from '../run/records.ts';
import { STEPS, type Step } from './steps.ts';

/** Redirecting or restoring the API traffic of a node that stays registered takes no longer than this. */
const SECONDS_WITHOUT_DEREGISTERING = 5;

/** The note of a step that redirects or restores a node's API traffic by forwarding. Its time says nothing of deregistering. */
export const BY_FORWARDING = 'by forwarding';

/** Returns the likely seconds of a step: the mean of its kind in an earlier run, or else the typical value of its kind. */
export function estimatorFor(earlier: RecordOf<'step'>[], nodes: NodeRecord[], soakSeconds: number) {
  const deregistered = nodes.filter(({ controlPlane }) => controlPlane?.targets.length && !controlPlane.canForward);
  const byKind = groupBy(earlier, ({ step, seconds, direction, note }) =>
    seconds !== undefined && direction === 'forward' && note !== BY_FORWARDING ? [step.kind] : [],
  );
  const means = new Map(
    [...byKind].map(([kind, all]) => [kind, meanBy(all, ({ seconds = 0, step }) => seconds / (step.waves ?? 1))]),
  );
  return ({ kind, node, waves = 1, soak }: Step) => {
    if (STEPS[kind].stage === 'balancer' && !deregistered.some(({ instanceId }) => instanceId === node?.instanceId))
      return SECONDS_WITHOUT_DEREGISTERING;
    return (means.get(kind) ?? STEPS[kind].typicalSeconds) * waves + (soak && !means.has(kind) ? soakSeconds : 0);
  };
}
type Estimator = ReturnType<typeof estimatorFor>;

/** The title of the line of the plan that a step begins. A step with no title belongs to the line before. */
function headingOf({ kind, phase, node, addon, pool, waves, components: [component] = [] }: Step, previous?: Step) {
  const { title } = STEPS[kind];
  if (['call-hooks', 'check-health', 'tidy-up', 'verify', 'plan', 'finish'].includes(kind)) return undefined;
  if (phase === 'self-hosted')
    return previous?.phase === phase && previous.components?.[0] === component
      ? undefined
      : `Roll self-hosted-${component}`;
  if (phase === 'replacement' && kind !== 'set-image') {
    const goesOn = previous?.phase === phase && previous.kind !== 'check-health' && previous.kind !== 'set-image';
    return goesOn ? undefined : node ? `Replace ${node.name}` : `Add the missing node of ${pool}`;
  }
  if (waves)
    return `${title} ${pool}: a canary${waves > 1 ? `, and then the other nodes in ${waves > 2 ? `about ${waves - 1} batches` : 'one batch'}` : ''}`;
  if (!node) return [title, addon ?? pool].filter(Boolean).join(' ');
  if (previous?.node?.instanceId === node.instanceId) return undefined;
  if (phase === 'control-plane') return `Swap on ${node.name}`;
  return kind === 'uncordon' ? `Uncordon ${node.name}` : `Drain ${node.name}, and upgrade its kubelet`;
}

/** The steps as a person would list them. */
export function outlineOfSteps(steps: Step[], secondsOf: Estimator) {
  const parts: { title: string; swapped: string[]; seconds: number }[] = [];
  for (const [index, step] of steps.entries()) {
    const title = headingOf(
      step,
      steps.slice(0, index).findLast(({ hook }) => !hook),
    );
    if (title) parts.push({ title, swapped: [], seconds: 0 });
    const part = parts.at(-1);
    if (part) part.seconds += secondsOf(step);
    if (step.kind === 'wait-for-hash' && step.phase === 'control-plane') part?.swapped.push(...(step.components ?? []));
  }
  return parts.map(({ title, swapped, seconds }) => ({
    title: swapped.length > 0 ? `${title}: ${swapped.join(', ')}` : title,
    seconds: Math.round(seconds),
  }));
}

/** The steps of a rollback as a person would list them. Steps in a row that are about the same node make one line. */
export function outlineOfRollback(steps: Step[], secondsOf: Estimator) {
  const parts: { title: string; seconds: number }[] = [];
  for (const step of steps.filter(({ phase }) => phase !== 'wrap-up')) {
    const { kind, phase, node, pool, addon } = step;
    const onNode =
      phase === 'node' ? `Drain ${node?.name}, and restore its kubelet` : `Restore the manifests on ${node?.name}`;
    const title =
      node && kind !== 'restore-objects' ? onNode : [STEPS[kind].title, addon ?? pool].filter(Boolean).join(' ');
    if (parts.at(-1)?.title !== title) parts.push({ title, seconds: 0 });
    const part = parts.at(-1);
    if (part) part.seconds += Math.round(secondsOf(step));
  }
  return parts;
}

/**
 * The seconds for which the API is down. The only API server is down from its stop until its new pod is verified. Two
 * control-plane nodes lose etcd's quorum while either member is down.
 */
export function downtimeOf(steps: Step[], controlPlane: NodeRecord[], secondsOf: Estimator) {
  if (controlPlane.length > 2) return 0;
  const hasOneStaticApiServer = controlPlane.length === 1 && !controlPlane[0]?.controlPlane?.selfHosted;
  const [stops, component] = hasOneStaticApiServer
    ? (['stop-api-server', 'kube-apiserver'] as const)
    : (['upgrade-etcd', 'etcd'] as const);
  let [seconds, isDown] = [0, false];
  for (const step of steps) {
    isDown ||= step.kind === stops;
    // A new kubelet restarts the static pods.
    const restarts =
      step.kind === 'upgrade-kubelet' && controlPlane.some(({ instanceId }) => instanceId === step.node?.instanceId);
    const switchesTemporaryPod =
      controlPlane.length === 1 && step.kind.endsWith('-stand-in') && step.components?.[0] === 'kube-apiserver';
    if (isDown || restarts || switchesTemporaryPod) seconds += secondsOf(step);
    if (step.kind === 'wait-for-hash' && step.components?.includes(component)) isDown = false;
  }
  return Math.round(seconds);
}
