import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { matching } from '../../core/api/patterns.ts';
import type { UpgradeRequest } from '../../core/api/request.ts';
import { problemsIn } from '../../core/api/validation-errors.ts';
import { Duration, secondsIn } from '../../core/duration.ts';
import { KubernetesVersion } from '../../core/policy/version.ts';
import { Refused } from '../../core/run/errors.ts';
import { hasEnded } from '../../core/run/run.ts';
import { sharedConnections } from '../deployment.ts';
import { detachable } from '../detaching.ts';
import { declined } from '../ending.ts';
import { EXIT_CODES, FAILURE } from '../exit-codes.ts';
import { ClusterUpgrade } from '../fleet/cluster-upgrade.ts';
import { dryRun } from '../fleet/dry-run.ts';
import { Rollout } from '../fleet/rollout.ts';
import { wavesOf } from '../fleet/waves.ts';
import {
  requestFor,
  requestFromFile,
  requireConfirmable,
  selectedClusters,
  type UpgradeOptions,
} from '../invocation.ts';
import { columns, confirm, print, printJson, say } from '../terminal.ts';

interface FleetOptions extends UpgradeOptions {
  selector?: string;
  wave?: string[];
  soak: string;
  maxParallel: string;
  retry?: boolean;
  wait: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

const Limits = z.object({ soak: Duration, 'max-parallel': matching(/^[1-9]\d{0,2}$/, 'a number from 1 to 999') });
const DETACH_NOTICE =
  'Runs that have started continue, and no other run starts. Repeat the same command to continue the rollout.';

function paceOf({ soak, maxParallel, retry = false, wait }: FleetOptions) {
  const { error } = Limits.safeParse({ soak, 'max-parallel': maxParallel });
  if (error) throw new Refused(`--${problemsIn(error)}`);
  return { soakSeconds: secondsIn(soak), maxParallel: Number(maxParallel), retry, wait };
}

function checkedForFleet(request: UpgradeRequest) {
  if (request.to && !KubernetesVersion.safeParse(request.to).success)
    throw new Refused(`A later wave could get another "${request.to}" than the first did. Name a full version.`);
  if (request.reversible)
    throw new Refused('A reversible upgrade is committed cluster by cluster. Use `replank apply` for it.');
  return request;
}

function report(waves: ClusterUpgrade[][], failed: ClusterUpgrade[], { postponed }: Rollout, { output }: FleetOptions) {
  const clusters = waves.flatMap((wave, index) =>
    wave.map((upgrade) => {
      const { cluster, run } = upgrade;
      const failure = failed.find((each) => each.cluster === cluster);
      const result = { failed: failure !== undefined, message: (failure ?? upgrade).describe() };
      return { cluster: cluster.name, wave: index + 1, state: run?.state ?? 'not-begun', runId: run?.id, ...result };
    }),
  );
  const state = failed.length > 0 ? 'stopped' : postponed ? 'waiting' : 'succeeded';
  if (output === 'json') return printJson({ state, resumesAt: postponed?.until, clusters });
  const rows = clusters.map(({ wave, cluster, message }) => [`${wave}`, cluster, message]);
  print(columns([['WAVE', 'CLUSTER', ''], ...rows]));
}

export async function fleetCommand(options: FleetOptions) {
  if (options.local) throw new Refused('A fleet needs deployments. With --local, use `replank apply` on each cluster.');
  const pace = paceOf(options);
  const clusters = selectedClusters(options);
  // The request file may be a pipe, so it is read only once.
  const fromFile = requestFromFile(options);
  const targets = clusters.map((each) => ({
    ...each,
    request: checkedForFleet(requestFor(each.name, options, fromFile)),
  }));
  const planned = wavesOf(targets, options.wave ?? []);
  const connectionTo = sharedConnections();
  const connect = async (target: (typeof targets)[number]) => {
    const connection = await connectionTo(target);
    await connection.requireKnown(target.name);
    return connection;
  };
  if (options.dryRun) {
    const members = planned.map((wave) => wave.map((target) => ({ ...target, connect: () => connect(target) })));
    return dryRun(members, pace.maxParallel, options);
  }
  requireConfirmable(options);

  // Connect to every account before changing any cluster.
  const upgradeFor = async (target: (typeof targets)[number]) => {
    const connection = await connect(target);
    await connection.requireAllowed(target.request);
    return new ClusterUpgrade(target, connection, target.request);
  };
  const waves = await Promise.all(planned.map((wave) => Promise.all(wave.map(upgradeFor))));
  const rows = planned.flatMap((wave, index) =>
    wave.map(({ name, account, region }) => [`${index + 1}`, name, account, region]),
  );
  say(columns([['WAVE', 'CLUSTER', 'ACCOUNT', 'REGION'], ...rows]));
  const question = `Upgrade these, ${pace.maxParallel} at a time, with a soak of ${options.soak} between waves?`;
  if (!options.yes && !(await confirm(question))) return declined();

  const rollout = new Rollout(pace, { now: Date.now, wait: (seconds) => sleep(seconds * 1000), say });
  const failed = await detachable(DETACH_NOTICE, () => rollout.run(waves)).catch((error: unknown) => {
    say(DETACH_NOTICE);
    throw error;
  });
  report(waves, failed, rollout, options);

  const [first] = failed;
  if (!first && rollout.postponed) {
    say(`The rollout is not over, since ${rollout.postponed.reason}. Run the same command again later.`);
    return EXIT_CODES.parked;
  }
  if (!first) return 0;
  say(`The rollout has stopped. See to ${first.cluster.name}, and then run the same command with --retry.`);
  const codes = failed.map(({ run }) => (run && hasEnded(run) ? EXIT_CODES[run.state] || FAILURE : FAILURE));
  return codes.includes(FAILURE) ? FAILURE : Math.max(...codes);
}
