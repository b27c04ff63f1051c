/** The commands that make sense for a run as it is, the likeliest first. */

import { type Verb, whyRefuse } from '../../core/api/operator-actions.ts';
import type { Run } from '../../core/run/run.ts';
import { commandsFor, type Options } from '../invocation.ts';
import type { Dossier } from './details.ts';

export interface Next {
  command: string;
  why: string;
}
type Advice = [words: [verb: string, ...more: string[]], why: string];

interface Circumstances {
  stranded?: boolean;
  /** An order or an approval is about to set the run going. */
  isWaking: boolean;
  now: number;
}

const WATCH: Advice = [['watch'], 'follow the run'];
const ABORT: Advice = [['abort'], 'end the run; what was upgraded stays'];
const REPORT: Advice = [['report'], 'write up what happened, as a page'];

const ifAllowed = (run: Run, verb: Verb, why: string): Advice[] => (whyRefuse({ verb }, run) ? [] : [[[verb], why]]);

const rollback = ({ run, swaps }: Dossier) =>
  run.noReturn.cluster || swaps.some(({ undone, stays }) => !undone && !stays)
    ? ifAllowed(run, 'rollback', 'undo what the run has changed')
    : [];

/** More than a version has to be asked for with the file that asked for it first. */
function planAgain({ intent: { configuration, pools, reversible }, to }: Run, why: string): Advice {
  if (configuration ?? pools) return [['plan', '--file', 'FILE'], why];
  return [['plan', '--to', to || 'patch', ...(reversible ? ['--reversible'] : [])], why];
}

function whileRunning(dossier: Dossier, { stranded }: Circumstances, local?: boolean): Advice[] {
  const { direction, step } = dossier.run.position;
  if (stranded && local) return [[['resume'], 'bring the run to a safe point, and go on'], ...rollback(dossier), ABORT];
  if (stranded || direction === 'back' || step.phase === 'restore' || step.phase === 'wrap-up') return [WATCH];
  const [stop = ABORT] = rollback(dossier);
  return [WATCH, [['pause'], 'park it once the nodes in hand are done'], stop];
}

function whileParked(dossier: Dossier, { now }: Circumstances, local?: boolean): Advice[] {
  const { run, plans } = dossier;
  if (run.awaiting?.what === 'approval') {
    const hasExpired = now > Date.parse(plans.at(-1)?.review?.expiresAt ?? '');
    return hasExpired
      ? [[['resume'], 'plan afresh: this plan is too old to approve'], ABORT]
      : [[['approve'], 'read the plan, and let the run go ahead'], WATCH, ABORT];
  }
  if (run.awaiting) {
    return [
      [['watch'], local ? 'wait for the window: with --local only this wakes it' : 'follow it through the next window'],
      [
        ['resume', '--ignore-windows'],
        run.settings.approval.required ? 'go on now, with a new approval' : 'go on now, on record',
      ],
      [['pause'], 'keep it from going on by itself'],
    ];
  }
  if (run.soak === 'on') return [[['commit'], 'finish the upgrade for good'], ...rollback(dossier)];
  const why = run.errors.length > 0 || run.reason === 'plan-blocked' ? 'go on, once the cause is repaired' : 'go on';
  return [[['resume'], why], ...rollback(dossier), ABORT];
}

function whileHalted(dossier: Dossier): Advice[] {
  const { run, legs } = dossier;
  const wasRestoring = legs.findLast(([first]) => first?.direction === 'forward')?.[0]?.step.phase === 'restore';
  const source = run.restoresFrom ? ['--snapshot', run.restoresFrom] : ['--run', run.id];
  if (wasRestoring) return [[['restore', ...source], 'try again, once the cause is repaired']];
  return [
    [['doctor'], 'see what replank can still reach'],
    ...rollback(dossier),
    [['resume'], 'go on, once the cause is repaired'],
  ];
}

function adviceFor(dossier: Dossier, circumstances: Circumstances, local?: boolean): Advice[] {
  const { run } = dossier;
  if (circumstances.isWaking) return [WATCH];
  switch (run.state) {
    case 'queued':
    case 'running':
      return whileRunning(dossier, circumstances, local);
    case 'parked':
      return whileParked(dossier, circumstances, local);
    case 'halted':
      return whileHalted(dossier);
    case 'blocked':
      return run.reason === 'cluster-locked'
        ? [[['status'], 'see the run that holds the cluster']]
        : [planAgain(run, 'see what stands in the way now')];
    case 'rolled-back':
      return [REPORT, planAgain(run, 'plan again, once the cause is repaired')];
    case 'aborted':
    case 'restored':
      return [planAgain(run, 'see what is left to do'), REPORT];
    case 'planned':
      return [[['apply', '--plan', run.id], 'do what the plan shows']];
    case 'succeeded':
      return [REPORT];
  }
}

const spelled = (cluster: string, options: Partial<Options>, advice: Advice[]) =>
  advice.map(([words, why]): Next => ({ command: commandsFor(cluster, options)(...words), why }));

export const nextFor = (dossier: Dossier, circumstances: Circumstances, options: Partial<Options>) =>
  spelled(dossier.run.request.cluster, options, adviceFor(dossier, circumstances, options.local));

export const beforeAnyRun = (cluster: string, options: Options) =>
  spelled(cluster, options, [
    [['doctor'], 'see that replank reaches the cluster'],
    [['plan', '--to', 'patch'], 'see what its newest patch would change'],
  ]);
