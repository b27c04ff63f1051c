/** What a run's records say was done, to which node, and from when to when. */

import { groupBy } from '../../core/grouping.ts';
import { type Category, describeStep, PLAN, STEPS, type Step } from '../../core/procedures/steps.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { hasEnded } from '../../core/run/run.ts';
import { completesUpgrade, type StateInterval } from '../../core/run/state-intervals.ts';
import type { RunDetails } from '../run/details.ts';

export interface Span {
  title: string;
  category: Category;
  /** In milliseconds. */
  from: number;
  until: number;
  back?: boolean;
  /** Absent if the work was finished. */
  end?: 'failed' | 'stopped' | 'under way';
  note?: string;
}
export type StepSpan = Span & { step: Step };

/** Waiting for etcd's hash counts as etcd, and not as another component. */
const categoryOf = ({ kind, components }: Step): Category =>
  STEPS[kind].category === 'components' && components?.[0] === 'etcd' ? 'etcd' : STEPS[kind].category;

const STATES: Record<StateInterval['state'], [title: string, category: Category]> = {
  launching: ['Launch a replacement', 'launch'],
  ready: ['Check health', 'check'],
  draining: ['Drain', 'drain'],
  upgrading: ['Change kubelet', 'kubelet'],
  restoring: ['Put the old kubelet back', 'kubelet'],
  retiring: ['Reset', 'retire'],
  terminating: ['Terminate', 'retire'],
  leaving: ['Wait for the instance to go', 'retire'],
  discarding: ['Discard the replacement', 'retire'],
  returning: ['Return to service', 'service'],
  'calling-hooks': ['Call hooks', 'check'],
};

/** A step that was stopped after waiting for less than this counts as never begun, and is not drawn. */
const MIN_STOPPED_SPAN_MS = 5000;

/** `segmentReasons` holds, for each segment of the run's steps, why that segment began. */
export function spansOfSteps(
  { run, segments }: RunDetails,
  segmentReasons: (RecordOf<'turn'> | undefined)[],
  now: number,
) {
  const startOf = (segment: number) =>
    Date.parse((segment === 0 ? run.createdAt : segments[segment]?.[0]?.startedAt) ?? '');
  return segments.flatMap((stored, segment) => {
    const records = stored.length > 0 ? stored : [{ step: PLAN, direction: 'forward', index: 0 } as const];
    const spans: StepSpan[] = [];
    for (const { step, direction, startedAt = '', seconds, note } of records as RecordOf<'step'>[]) {
      const what = {
        step,
        title: describeStep(step, direction),
        category: categoryOf(step),
        back: direction === 'back',
      };
      if (seconds !== undefined) {
        spans.push({ ...what, from: Date.parse(startedAt), until: Date.parse(startedAt) + seconds * 1000, note });
        if (step.kind === 'finish') break;
        continue;
      }
      const from = spans.at(-1)?.until ?? startOf(segment);
      const turn = segmentReasons[segment + 1];
      const until = turn ? startOf(segment + 1) : run.endedAt ? Date.parse(run.endedAt) : now;
      const end = turn?.failed ? 'failed' : turn || hasEnded(run) ? 'stopped' : 'under way';
      if (until - from >= (end === 'stopped' ? MIN_STOPPED_SPAN_MS : 0))
        spans.push({ ...what, from, until, end, note: turn?.why });
      break;
    }
    return spans;
  });
}

export interface PoolNode {
  name: string;
  instanceId: string;
  pool: string;
  spans: Span[];
  result: 'done' | 'in progress' | 'failed' | 'not changed';
}

/** The pool nodes whose upgrade has begun, the earliest first. */
export function poolNodesIn({ run, stateIntervals, poolRollouts }: RunDetails, steps: StepSpan[], now: number) {
  const until = run.endedAt ?? new Date(now).toISOString();
  const open = poolRollouts.flatMap(({ pool, turns }) =>
    turns.map((turn): StateInterval => ({ ...turn, pool, until, failed: Boolean(turn.failure) })),
  );
  const goingBack = steps.filter(({ back }) => back);
  const spanOf = ({ state, since, until, failed }: StateInterval, index: number, all: StateInterval[]): Span => {
    const [title, category] = STATES[state];
    const from = Date.parse(since);
    const back = goingBack.some((step) => step.from <= from && from < step.until);
    const end = failed && !all[index - 1]?.failed ? 'failed' : undefined;
    return { title, category, from, until: Date.parse(until), back, end };
  };
  const byInstance = groupBy([...stateIntervals, ...open], ({ instanceId }) => [instanceId]);
  const nodes = [...byInstance.values()].map((all): PoolNode => {
    const [{ name, instanceId, pool }] = all;
    const isInProgress = open.some((each) => each.instanceId === instanceId);
    const unfinished = all.some(({ failed }) => failed) ? 'failed' : isInProgress ? 'in progress' : 'not changed';
    return { name, instanceId, pool, spans: all.map(spanOf), result: all.some(completesUpgrade) ? 'done' : unfinished };
  });
  return nodes.sort((a, b) => (a.spans[0]?.from ?? 0) - (b.spans[0]?.from ?? 0));
}
