import { Refused } from '../../core/run/errors.ts';
import { SCENARIOS, type Scenario } from '../../local/simulator/scenarios.ts';
import { FROM, SIMULATED, TO } from '../../local/simulator/shape.ts';
import { startSimulation } from '../../local/simulator/simulation.ts';
import { connect } from '../deployment.ts';
import { describeEnd } from '../ending.ts';
import { FAILURE } from '../exit-codes.ts';
import { follow, requestAndFollow } from '../follow.ts';
import { sendAction } from '../operator-actions.ts';
import { columns, print, say } from '../terminal.ts';

const MAX_WORKERS = 1000;

/** Exits with 0 if the run ends as the scenario expects, which may be a rollback, and no invariant was broken. */
export async function demoCommand(options: { scenario: string; workers: string; list?: boolean }) {
  const scenarios = new Map<string, Scenario>(Object.entries(SCENARIOS));
  if (options.list) {
    const rows = [...scenarios].map(([name, { about, endsAs }]) => [name, endsAs, about]);
    print(columns([['SCENARIO', 'ENDS', 'WHAT HAPPENS'], ...rows]));
    return 0;
  }
  const scenario = scenarios.get(options.scenario);
  if (!scenario)
    throw new Refused(`There is no scenario "${options.scenario}". Choose one of ${[...scenarios.keys()].join(', ')}.`);
  const workers = /^\d+$/.test(options.workers) ? Number(options.workers) : 0;
  if (workers < 1 || workers > MAX_WORKERS)
    throw new Refused(`--workers is "${options.workers}". Give a number from 1 to ${MAX_WORKERS}.`);

  say(`This cluster is simulated, and so are the times shown. The workflow and its handlers are the real ones.`);
  const request = { cluster: SIMULATED.name, to: TO, ...scenario.request };
  const { from = FROM, workersAt = from } = scenario.shape;
  say(
    `${scenario.about}, ${request.to ? `from ${from === request.to ? workersAt : from} to ${request.to}` : `at ${from}`}. Synthesizing the stack…\n`,
  );
  const simulation = await startSimulation({ ...scenario.shape, workers });
  try {
    const connection = await connect(SIMULATED, simulation.config, () => simulation.clock.now());
    let { run } = await requestAndFollow(connection, request);
    if (scenario.action) {
      say(`${describeEnd(run)}\n`);
      run = await follow(connection, run, { given: await sendAction(connection, scenario.action, run, {}) });
    }
    print(describeEnd(run));
    const broken = [...simulation.world().invariants.broken];
    say(
      broken.length > 0
        ? `\nInvariants were broken: ${broken.join('; ')}.`
        : '\nNo write was lost. Quorum, version skew and the disruption budget held throughout the simulation.',
    );
    return run.state === scenario.endsAs && broken.length === 0 ? 0 : FAILURE;
  } finally {
    await simulation.close();
  }
}
