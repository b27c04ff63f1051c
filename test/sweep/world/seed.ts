/** One run in which the world changes at a step that the seed chooses, and the hour after it. */
import { holdsCluster } from '../../../core/run/run.ts';
import { NLB } from '../../../local/simulator/balancer.ts';
import { GROUPS, type Shape, withPool } from '../../../local/simulator/shape.ts';
import { SWEPT_SCENARIOS, type SweptScenario } from '../paths.ts';
import type { Saboteur } from '../saboteur.ts';
import { stateOf, type Trials } from '../trial.ts';
import { CHANGES, type Change } from './changes.ts';
import { type Dice, diceOf } from './dice.ts';
import { watchRules } from './rules.ts';

/** The longest that a step waits before it fails, and the way back after it. */
const LONGEST_OUTAGE_SECONDS = 900;
/** Auto Scaling's own doing. Whether replank is to blame is for rules.ts to say. */
const TERMINATED = /cp\d+ was terminated/;

/** Seeds up to this one play an upgrade, and the later ones take turns at the other procedures. */
const LAST_UPGRADE_SEED = 500;
const OTHER_PROCEDURES = [
  'only-control-plane',
  'only-pool',
  'hooks',
  'backup',
  'restore',
  'renew-certificates',
  'roll',
  'kubelet-setting',
  'rollback-after-success',
];
export const LAST_SEED = LAST_UPGRADE_SEED + 20 * OTHER_PROCEDURES.length;

const procedureOf = (seed: number) =>
  seed > LAST_UPGRADE_SEED ? (OTHER_PROCEDURES[seed % OTHER_PROCEDURES.length] as string) : 'upgrade';

const shapeFrom = (dice: Dice, { shape, request }: SweptScenario): Shape => ({
  ...shape,
  controlPlanes: dice.pick([1, 1, 3]),
  workers: 2,
  // Waiting is most of what a seed costs. The control plane has its default timeouts.
  seconds: { boot: 2, join: 3, shutdown: 2, podStart: 1, podStop: 1 },
  balancer: dice.pick([undefined, undefined, undefined, { ...NLB, registering: 20, draining: 20 }]),
  settings: {
    timeouts: { joinSeconds: 120, drainSeconds: 120, healthSeconds: 60 },
    ...withPool({ strategy: dice.pick(['replace', 'in-place'] as const) }),
    ...dice.pick([{}, {}, { targetGroups: [] }]),
    ...(request?.kind === 'roll' && withPool({ strategy: 'replace' })),
    ...(shape.settings?.hooks && { hooks: shape.settings.hooks }),
  },
});

/** Returns what happened, and each rule that was broken. */
export async function playSeed({ begin, connection, simulation }: Trials, saboteur: Saboteur, seed: number) {
  const dice = diceOf(seed);
  const procedure = procedureOf(seed);
  const scenario = SWEPT_SCENARIOS[procedure] as SweptScenario;
  const shape = shapeFrom(dice, scenario);
  const trial = await begin(shape, { ...scenario.request, stopAfter: undefined });
  // A rollback and a restore follow a run that the world leaves alone, as its second segment.
  const action = scenario.action === 'resume' ? undefined : scenario.action;
  const leg = action ? 1 : 0;
  if (action) await trial.start().then(trial.end);
  const { world } = trial;
  const group = world.cloud.group(GROUPS.controlPlane);
  group.healthCheckType = dice.pick(['ELB', 'ELB', 'EC2']);
  const rules = watchRules(world);
  const kinds = Object.keys(CHANGES);
  const bringsNewComponents = ['upgrade', 'only-control-plane', 'hooks', 'rollback-after-success'].includes(procedure);
  const kind = dice.pick(bringsNewComponents ? [...kinds, ...kinds.slice(0, 1), ...kinds.slice(0, 1)] : kinds.slice(1));
  const [place, effects] = [dice.below(1000) / 1000, dice.below(3)];
  // A node that cannot forward is deregistered. The seed decides this without a roll, so that its other choices stay.
  if (seed % 4 === 3)
    world.shape = { ...world.shape, obstaclesToForwarding: { cp1: 'drops-packets', cp2: 'guards-port' } };
  const during = dice.pick([undefined, undefined, undefined, undefined, 'pause', 'abort', 'rollback'] as const);
  const afterwards = dice.pick([undefined, 'rollback', 'rollback', 'resume', 'abort', 'unlock'] as const);
  const story = [`${procedure}, ${shape.controlPlanes} control-plane nodes, ${group.healthCheckType} health checks`];

  let change: Change | undefined;
  let [stepCount, effectsSeen] = [0, 0];
  saboteur.step = 'start';
  saboteur.meanwhile = async (step) => {
    const index = step.startsWith(`${leg}.`) ? Number(/\.(\d+) /.exec(step)?.[1]) : 0;
    if (index === 0) return;
    stepCount ||= (await connection.runs.recordsOf(trial.runId).stepsOf(leg)).length;
    const due = 1 + Math.floor(place * (stepCount - 2));
    if (change || index < due || (index === due && effectsSeen++ < effects)) return;
    change = CHANGES[kind]?.(world, dice);
    story.push(`at ${step}, ${change?.about}${during ? `, and ${during} is ordered` : ''}`);
    if (during) await trial.order(during);
  };

  // From when the run lets go of its cluster, nothing is replank's to take back.
  let wasServingAtRelease: boolean | undefined;
  const stopListening = simulation.onEvent(({ detail }) => {
    if (/"state":"(succeeded|aborted|unlocked|restored)"/.test(JSON.stringify(detail)))
      wasServingAtRelease ??= rules.outageSeconds <= 15;
  });
  await (action ? trial.order(action) : trial.start());
  let end = await trial.end();
  story.push(end.state);
  const hasHalted = end.state === 'halted';
  if (afterwards && holdsCluster(end.run) && !(await trial.order(afterwards)).refusal) {
    end = await trial.end();
    story.push(`${afterwards}: ${end.state}`);
  }
  await trial.wait(3600);
  stopListening();
  saboteur.meanwhile = () => {};
  if (!change) throw new Error(`Seed ${seed} never reached its step.`);

  const run = await trial.current();
  const { excuses, isBeyondRepair, whatIsLost } = change;
  const broken = [...world.invariants.broken].filter(
    (each) => !excuses?.test(each) && !TERMINATED.test(each) && each !== scenario.breaks,
  );
  broken.push(...rules.broken);

  const { controlPlane } = world;
  const hasQuorumLeft = controlPlane.filter(({ running }) => running).length > controlPlane.length / 2;
  if (rules.longestOutageSeconds > LONGEST_OUTAGE_SECONDS && hasQuorumLeft && !isBeyondRepair && !wasServingAtRelease)
    broken.push(`no API server served for ${rules.longestOutageSeconds} s, though the old manifests could have`);

  if (hasHalted && change.isCuredByOldManifest)
    broken.push('the run halted, though the old manifest would have worked');

  const isHealthy = controlPlane.every((node) => node.isHealthy('kube-apiserver') && world.isBalanced(node));
  if (isHealthy && run.state !== 'halted' && group.suspended.size > 0)
    broken.push('Auto Scaling stays suspended, though the control plane is healthy');
  if (afterwards === 'abort' && end.state !== 'aborted' && story.at(-1)?.startsWith('abort'))
    if (holdsCluster(end.run)) broken.push('an abort did not end the run');

  const lost = whatIsLost?.();
  if (lost) broken.push(`${lost} was lost`);
  return { kind, story: story.join('; '), broken, run, after: stateOf(world) };
}
