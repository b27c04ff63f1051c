import { createLogUpdate } from 'log-update';
import { describeStep } from '../core/procedures/steps.ts';
import type { RecordOf } from '../core/run/records.ts';
import type { Run } from '../core/run/run.ts';
import { describeProgress, type RunProgressCount } from './run/progress-of.ts';
import { duration, indent, printable, say, secondsBetween } from './terminal.ts';

const REPEAT_SECONDS = 15;

/** Prints each finished step, then the current step: redrawn on a terminal, and otherwise repeated periodically. */
export function progressView(isQuiet = false) {
  const canRedraw = !isQuiet && process.stderr.isTTY && process.env.TERM !== 'dumb';
  const live = canRedraw ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  let saidAt = Date.now();
  const line = (text: string) => {
    live?.clear();
    if (!isQuiet) say(text);
    saidAt = Date.now();
  };
  return {
    line,
    finished({ step, direction, seconds = 0, note }: RecordOf<'step'>, count?: RunProgressCount) {
      const progress = count ? ` [${describeProgress(count)}]` : '';
      line(`✓ ${duration(seconds).padStart(6)}  ${describeStep(step, direction)}${note ? `: ${note}` : ''}${progress}`);
    },
    current(
      { position: { step, direction, since, waitingFor }, createdAt }: Run,
      now: number,
      count?: RunProgressCount,
    ) {
      const times = [duration(secondsBetween(since, now)).padStart(6), duration(secondsBetween(createdAt, now))];
      const head = `… ${times[0]}  ${describeStep(step, direction)}, ${times[1]} into the run${count ? ` [${describeProgress(count)}]` : ''}`;
      const text = waitingFor ? `${head}\n${indent(`waiting: ${waitingFor}`, ' '.repeat(10))}` : head;
      if (live) live(printable(text));
      else if (Date.now() - saidAt > REPEAT_SECONDS * 1000) line(text);
    },
    end: () => live?.clear(),
  };
}
