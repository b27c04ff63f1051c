/** The findings that no single check makes: those about the run itself, and about which cluster answers. */
import { expect, it } from 'vitest';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { SIMULATED, TO } from '../../local/simulator/shape.ts';
import { blocker, overridable, shown, warning } from '../unit/plan/findings.ts';
import { shapeOf, startRig } from './rig.ts';

const { begin, ask, connection } = await startRig();
const SINGLE = shapeOf('single');
const CLUSTER = SIMULATED.name;

/** The state in which a request ends, and its findings but for the downtime that a single node always has. */
async function answerTo(request: Partial<UpgradeRequest> = {}) {
  const { run, plan } = await ask({ to: TO, planOnly: true, ...request });
  return [run.state, plan?.findings.filter(({ code }) => code !== 'api-downtime').map(shown)];
}
const PLANNED = ['planned', []];

it('a parked run keeps another upgrade from its cluster until it is unlocked, and a plan says so', async () => {
  const trial = await begin(SINGLE);
  await trial.start();
  await trial.order('pause');
  expect((await trial.end()).state).toBe('parked');
  const locked = blocker(
    `cluster-locked:${CLUSTER}`,
    [`Run ${trial.runId}`, 'is parked'],
    [`replank status ${CLUSTER}`, 'resume it'],
  );
  const held = warning(`cluster-held:${CLUSTER}`, [`Run ${trial.runId}`, 'is parked'], ['Resume that run']);
  expect(await answerTo()).toEqual(['planned', [held]]);
  expect(await answerTo({ planOnly: false })).toEqual(['blocked', [locked]]);

  await trial.order('unlock');
  expect(await answerTo()).toEqual(PLANNED);
});

it('a cluster with another UID than the one that was first seen is refused, until the settings name it', async () => {
  const journal = connection.runs.journalOf(CLUSTER);
  await begin(SINGLE);
  expect(await answerTo()).toEqual(PLANNED);
  const uid = (await journal.uid()) ?? expect.unreachable();
  const earlier = '11111111-1111-4111-8111-111111111111';
  await journal.saveUid(earlier);
  expect(await answerTo()).toEqual([
    'blocked',
    [blocker(`wrong-cluster:${CLUSTER}`, `UID ${uid}, and not ${earlier}`, ['kubeconfig', `"uid: ${uid}"`])],
  ]);

  await begin({ ...SINGLE, settings: { ...SINGLE.settings, uid } });
  expect(await answerTo()).toEqual(PLANNED);
});

it('a target that the source of binaries does not offer ends the plan, with the reason', async () => {
  await begin(SINGLE);
  expect(await answerTo({ to: 'v1.40' })).toEqual([
    'blocked',
    [blocker(`cannot-plan:${CLUSTER}`, 'offers no release of v1.40', 'plan again')],
  ]);
  expect(await answerTo({ to: 'v1.34' })).toEqual(PLANNED);
});

it('a misspelt override gets a warning and lets nothing through, and the right one gets none', async () => {
  const { world } = await begin(SINGLE);
  Object.assign(world.workload, { minAvailable: 2 });
  const id = 'budget-allows-no-eviction:default/web';
  const budget = overridable(id, 'allows no eviction', 'relax the PodDisruptionBudget');
  expect(await answerTo({ override: [`${id}b`] })).toEqual([
    'blocked',
    [budget, warning(`override-unused:${id}b`, 'No blocker has this id', 'spelling')],
  ]);
  expect(await answerTo({ override: [id] })).toEqual(['planned', [{ ...budget, severity: 'warning' }]]);
});
