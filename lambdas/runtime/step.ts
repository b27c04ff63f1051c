import type { Direction, Step } from '../../core/procedures/steps.ts';
import { NotYet, StepFailed, timedOut } from '../../core/run/errors.ts';
import type { NodeRecord } from '../../core/run/records.ts';
import { type Run, secondsAt } from '../../core/run/run.ts';
import type { Records } from '../clients/store/records.ts';
import type { Runs } from '../clients/store/runs.ts';

export interface StepContext {
  run: Run;
  step: Step;
  direction: Direction;
  records: Records;
  runs: Runs;
}

/** What a step may change about its run. It is stored in one write with the run's position. */
export type RunUpdate = Partial<
  Pick<
    Run,
    | 'kind'
    | 'to'
    | 'hasPassedCanary'
    | 'plannedOverrides'
    | 'movedServer'
    | 'outcome'
    | 'attempt'
    | 'noReturn'
    | 'hasOldManifests'
    | 'resumedFrom'
    | 'hop'
    | 'via'
    | 'reached'
    | 'soak'
    | 'reason'
    | 'awaiting'
    | 'approval'
    | 'windowClosesAt'
  >
>;

export interface Done {
  status: 'done';
  note?: string;
  consequence?: RunUpdate;
}
export interface Waiting {
  status: 'waiting';
  reason: string;
  progress?: number;
  /** No node is half changed, so the run may pause here. */
  atRest?: boolean;
  /** Only drains of over an hour are left, so the run may park until they are over. */
  awaitsLongDrain?: boolean;
  /** Since when a soak's health gates have been green. A poll that leaves this out clears it. */
  greenSince?: string;
  /** The shortest pause before the next poll. */
  pauseSeconds?: number;
  consequence?: RunUpdate;
}

export const done = (note?: string, consequence?: RunUpdate): Done => ({ status: 'done', note, consequence });

/** A step that reports `progress` times out only when that number has stopped rising. */
export const waiting = (reason: string, progress?: number, consequence?: RunUpdate): Waiting => ({
  status: 'waiting',
  reason,
  progress,
  consequence,
});

/** Does a bounded part of a step. It is called again while it waits, and may be cut off or repeated at any point. */
export type StepFunction = (context: StepContext) => Promise<Done | Waiting>;

/** Gives a part of a step a shorter timeout than the whole step has. The seconds count from the step's start. */
export const within = <T>(seconds: number, { position }: Run, work: Promise<T>) =>
  work.catch((error: unknown) => {
    const isOverdue = error instanceof NotYet && secondsAt(position) > seconds;
    throw isOverdue ? new StepFailed(timedOut(seconds, error.message)) : error;
  });

export const nodeOf = ({ records, step }: StepContext): Promise<NodeRecord> =>
  records.get('node', step.node?.instanceId);

/** The key of a record that each attempt makes afresh. */
export const ofAttempt = ({ attempt }: Run, name: string) => `${attempt}#${name}`;
