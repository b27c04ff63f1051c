/** A run's steps as a person would list them. */
import { upperFirst } from 'es-toolkit';
import { OTHER_WORKERS } from '../api/pool.ts';
import type { Estimator } from './estimate.ts';
import { STEPS, type Step } from './steps.ts';

/** A pool's nodes that are due, in their order, and how many of them go at once after the canary. */
export interface PoolWork {
  nodes: string[];
  atOnce: number;
}

const MAX_NAMED = 5;

function inOrder(names: string[]) {
  const more = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

const eachOf = (what: string) => (nodes: string[]) =>
  nodes.length > 1
    ? `${what} ${nodes.length} control-plane nodes, one at a time: ${inOrder(nodes)}`
    : `${what} the control-plane node ${nodes}`;

/** Steps in a row that have the same heading make one line, from their items. */
const HEADINGS = {
  steps: (titles: string[]) => upperFirst(titles.join(', ')),
  staticPods: eachOf('Restart the static pods of'),
  daemonSets: (components: string[]) => `Roll the DaemonSets of ${components.join(', ')}`,
  replacements: eachOf('Replace'),
  kubelets: eachOf('Drain and upgrade'),
  cordons: (nodes: string[]) => `Uncordon ${inOrder(nodes)}`,
  pool: (lines: string[]) => lines.join(' '),
};

function describePool({ kind, pool }: Step, { nodes, atOnce }: PoolWork) {
  const [canary, ...others] = nodes;
  const verb = kind === 'replace-pool' ? 'Replace' : 'Drain and upgrade';
  const [noun, where] = pool === OTHER_WORKERS ? ['worker', ''] : ['node', ` of the pool ${pool}`];
  if (!canary) return `Finish the ${noun}s${where} that are in progress`;
  if (others.length === 0) return `${verb} the ${noun} ${canary}${where}`;
  const pace = atOnce > 1 ? `up to ${atOnce}` : 'one';
  return `${verb} ${nodes.length} ${noun}s${where}, ${pace} at a time: ${canary} (canary), then ${inOrder(others)}`;
}

const UNLISTED: Step['kind'][] = [
  'call-hooks',
  'check-health',
  'wait-for-mirrors',
  'tidy-up',
  'verify',
  'plan',
  'finish',
];

interface Circumstances {
  workOn(pool: string): PoolWork;
  hasAutoScalingGroups: boolean;
}

/** The heading and the item that a step adds. A step without them belongs to the line before. */
function entryOf(step: Step, steps: Step[], circumstances: Circumstances): [keyof typeof HEADINGS, string] | undefined {
  const { kind, phase, node, addon, pool = '', waves, components: [component] = [] } = step;
  const { title, stage } = STEPS[kind];
  if (UNLISTED.includes(kind) || kind === 'restore-scaling') return undefined;
  if (stage === 'scaling' && !circumstances.hasAutoScalingGroups) return undefined;
  if (waves) return ['pool', describePool(step, circumstances.workOn(pool))];
  if (phase === 'self-hosted') return component && ['daemonSets', component];
  if (phase === 'replacement' && kind !== 'set-image') return ['replacements', node?.name ?? `that ${pool} lacks`];
  if (kind === 'set-image') return ['steps', `set the AMI of ${pool}`];
  if (!node) return ['steps', addon ? `upgrade ${addon}` : title.replace(/^./, (first) => first.toLowerCase())];
  if (phase === 'control-plane') return ['staticPods', node.name];
  const isDrained = steps.some((each) => each.kind === 'drain' && each.node?.instanceId === node.instanceId);
  return [isDrained ? 'kubelets' : 'cordons', node.name];
}

export function orderOfWork(steps: Step[], secondsOf: Estimator, circumstances: Circumstances) {
  const lines: { heading: keyof typeof HEADINGS; items: Set<string>; seconds: number }[] = [];
  for (const step of steps) {
    const [heading, item] = entryOf(step, steps, circumstances) ?? [];
    if (heading && (heading !== lines.at(-1)?.heading || heading === 'pool'))
      lines.push({ heading, items: new Set(), seconds: 0 });
    const line = lines.at(-1);
    if (line) line.seconds += secondsOf(step);
    if (item) line?.items.add(item);
  }
  return lines.map(({ heading, items, seconds }) => ({
    title: HEADINGS[heading]([...items]),
    seconds: Math.round(seconds),
  }));
}

/** The steps of a rollback as a person would list them. Steps in a row that are about the same node make one line. */
export function orderOfRollback(steps: Step[], secondsOf: Estimator) {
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
