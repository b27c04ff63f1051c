/** The first line of `status`: what the run is doing or why it has stopped, and what state that leaves the cluster in. */
import { hasEnded, type Run } from '../../core/run/run.ts';
import type { Summary } from './summary.ts';
import { describeRun } from './title.ts';

const MAX_CAUSE_LENGTH = 160;

function firstSentenceOf(text: string) {
  const [line = ''] = text.split('\n');
  const sentence = /^.*?\.(?= [A-Z`]|$)/.exec(line)?.[0] ?? `${line}.`;
  return sentence.length > MAX_CAUSE_LENGTH ? `${sentence.slice(0, MAX_CAUSE_LENGTH - 1)}…` : sentence;
}

function describeCluster({ state, changed, unsettled }: Summary) {
  if (state === 'halted') return 'The cluster is not proven healthy.';
  if (changed) return `The cluster is partly changed${unsettled ? ', and has temporary changes in place' : ''}.`;
  return unsettled ? 'The cluster has temporary changes in place.' : 'The cluster is as it was before the run.';
}

export function headlineOf(run: Run, summary: Summary, place: string) {
  const { state, message = '' } = summary;
  const title = describeRun(run);
  if (state === 'interrupted')
    return `${title}: interrupted. The command that was driving the run has ended. ${describeCluster(summary)}`;
  if (!hasEnded(run)) return `${title}: ${run.position.direction === 'back' ? 'going back' : state}, ${place}`;
  const isAsAsked = state === 'succeeded' || state === 'restored';
  return `${title}: ${state}. ${firstSentenceOf(message)}${isAsAsked ? '' : ` ${describeCluster(summary)}`}`;
}
