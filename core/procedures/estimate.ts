import { groupBy } from '../grouping.ts';
import type { NodeRecord, RecordOf } from '../run/records.ts';
import { STEPS, type Step, type StepKind } from './steps.ts';

/** Guesses for EC2 behind a Network Load Balancer, for a cluster that has no run to go by. Other steps take seconds. */
const TYPICAL: Partial<Record<StepKind, number>> = {
  prepull: 60,
  snapshot: 20,
  'leave-balancer': 300,
  'stop-api-server': 15,
  'snapshot-member': 10,
  'upgrade-etcd': 10,
  'wait-for-hash': 10,
  'rejoin-balancer': 120,
  'raise-stand-in': 20,
  'roll-daemon-set': 30,
  'dismiss-stand-in': 30,
  'upgrade-addon': 60,
  drain: 60,
  'upgrade-kubelet': 30,
  'replace-pool': 300,
  'upgrade-pool': 120,
  'launch-member': 120,
  'join-member': 90,
  'await-member': 180,
  'remove-member': 30,
  'retire-member': 60,
};
const OTHER_STEP = 5;

/** How long a step is likely to take: as long as its kind did on average in an earlier run. */
export function paceOf(earlier: RecordOf<'step'>[], hasBalancer: boolean, soakSeconds: number) {
  const byKind = groupBy(earlier, ({ step, seconds, direction }) =>
    seconds !== undefined && direction === 'forward' ? [step.kind] : [],
  );
  const means = new Map(
    [...byKind].map(([kind, all]) => [
      kind,
      all.reduce((sum, { seconds = 0, step }) => sum + seconds / (step.waves ?? 1), 0) / all.length,
    ]),
  );
  const typical = (kind: StepKind) => (STEPS[kind].stage === 'balancer' && !hasBalancer ? undefined : TYPICAL[kind]);
  return ({ kind, waves = 1, soak }: Step) =>
    (means.get(kind) ?? typical(kind) ?? OTHER_STEP) * waves + (soak && !means.has(kind) ? soakSeconds : 0);
}
type Pace = ReturnType<typeof paceOf>;

/** The part of the work that a step begins. It belongs to the one before if there is none. */
function partOf({ kind, phase, node, addon, pool, waves, components: [component] = [] }: Step, previous?: Step) {
  const { title } = STEPS[kind];
  if (['check-health', 'tidy-up', 'verify', 'plan', 'finish'].includes(kind)) return undefined;
  if (phase === 'self-hosted')
    return previous?.phase === phase && previous.components?.[0] === component
      ? undefined
      : `Roll self-hosted-${component}`;
  if (phase === 'replacement' && kind !== 'set-image') {
    const goesOn = previous?.phase === phase && previous.kind !== 'check-health' && previous.kind !== 'set-image';
    return goesOn ? undefined : node ? `Replace ${node.name}` : `Fill the vacancy in ${pool}`;
  }
  if (waves) return `${title} ${pool}: a canary${waves > 1 ? `, and then about ${waves - 1} times the window` : ''}`;
  if (!node) return [title, addon ?? pool].filter(Boolean).join(' ');
  if (previous?.node?.instanceId === node.instanceId) return undefined;
  return phase === 'control-plane'
    ? `Swap on ${node.name}`
    : kind === 'uncordon'
      ? `Uncordon ${node.name}`
      : `Drain ${node.name}, and upgrade its kubelet`;
}

/** The steps as a person would list them. */
export function orderOf(steps: Step[], pace: Pace) {
  const parts: { title: string; swapped: string[]; seconds: number }[] = [];
  for (const [index, step] of steps.entries()) {
    const title = partOf(step, steps[index - 1]);
    if (title) parts.push({ title, swapped: [], seconds: 0 });
    const part = parts.at(-1);
    if (part) part.seconds += pace(step);
    if (step.kind === 'wait-for-hash' && step.phase === 'control-plane') part?.swapped.push(...(step.components ?? []));
  }
  return parts.map(({ title, swapped, seconds }) => ({
    title: swapped.length > 0 ? `${title}: ${swapped.join(', ')}` : title,
    seconds: Math.round(seconds),
  }));
}

/** One API server is down from its stop until its hash. Two lose etcd's quorum while either member is. */
export function downtimeOf(steps: Step[], controlPlane: NodeRecord[], pace: Pace) {
  if (controlPlane.length > 2) return 0;
  const stopsWhole = controlPlane.length === 1 && !controlPlane[0]?.controlPlane?.selfHosted;
  const [stops, component] = stopsWhole
    ? (['stop-api-server', 'kube-apiserver'] as const)
    : (['upgrade-etcd', 'etcd'] as const);
  let [seconds, isDown] = [0, false];
  for (const step of steps) {
    isDown ||= step.kind === stops;
    // A new kubelet restarts the static pods.
    const restarts =
      step.kind === 'upgrade-kubelet' && controlPlane.some(({ instanceId }) => instanceId === step.node?.instanceId);
    const exchanges =
      controlPlane.length === 1 && step.kind.endsWith('-stand-in') && step.components?.[0] === 'kube-apiserver';
    if (isDown || restarts || exchanges) seconds += pace(step);
    if (step.kind === 'wait-for-hash' && step.components?.includes(component)) isDown = false;
  }
  return Math.round(seconds);
}
