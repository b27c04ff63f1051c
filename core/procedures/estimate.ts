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
export type Estimator = ReturnType<typeof estimatorFor>;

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
