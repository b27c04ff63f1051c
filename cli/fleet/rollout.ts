import { difference } from 'es-toolkit';
import { namesOf } from '../../core/api/findings.ts';
import { describeFailure } from '../failure.ts';
import type { ClusterUpgrade, UpgradeStatus } from './cluster-upgrade.ts';

const POLL_SECONDS = 10;
/** An unreachable account may hide a failure, so no run starts meanwhile. After this long the rollout gives up. */
const MAX_UNREACHABLE_SECONDS = 600;

export interface Pace {
  soakSeconds: number;
  /** How many clusters may be in progress at once. */
  maxParallel: number;
  retry: boolean;
  /** If false, the rollout returns as soon as only a soak, a maintenance window or an approval is left to wait for. */
  wait?: boolean;
}

interface Dependencies {
  now(): number;
  wait(seconds: number): Promise<unknown>;
  say(text: string): void;
}

const withStatus = (upgrades: ClusterUpgrade[], ...statuses: UpgradeStatus[]) =>
  upgrades.filter(({ status }) => statuses.includes(status));

/** Upgrades waves of clusters one after the other, and starts no further run once any run has failed. */
export class Rollout {
  /** Set if the rollout has returned before its end although nothing has failed. `until` is known for a soak. */
  postponed?: { reason: string; until?: string };
  private readonly lastReported = new Map<ClusterUpgrade, string>();

  constructor(
    private readonly pace: Pace,
    private readonly dependencies: Dependencies,
  ) {}

  /** Returns the upgrades that failed. */
  async run(waves: ClusterUpgrade[][]) {
    const { now, wait, say } = this.dependencies;
    const everyUpgrade = waves.flat();
    await Promise.all(everyUpgrade.map((upgrade) => upgrade.open(this.pace.retry)));
    for (const [index, wave] of waves.entries()) {
      say(`Wave ${index + 1} of ${waves.length}`);
      const failed = await this.runAll(wave, everyUpgrade);
      if (failed.length > 0 || this.postponed || index === waves.length - 1) return failed;

      const soakEnds =
        Math.max(...wave.flatMap(({ run }) => (run?.endedAt ? Date.parse(run.endedAt) : []))) +
        this.pace.soakSeconds * 1000;
      if (now() < soakEnds) {
        const until = new Date(soakEnds).toISOString();
        say(`Soaking until ${until}`);
        if (this.pace.wait === false) this.postponed = { reason: `wave ${index + 1} is soaking`, until };
        if (this.postponed) return [];
      }
      while (now() < soakEnds) await wait(Math.min(POLL_SECONDS, (soakEnds - now()) / 1000));
      const checks = await Promise.all(wave.map((upgrade) => upgrade.healthCheck().open(this.pace.retry)));
      const unhealthy = await this.runAll(checks, everyUpgrade);
      if (unhealthy.length > 0) return unhealthy;
    }
    return [];
  }

  /** Runs the upgrades. A failure among `others` also stops them, since an earlier command may have had other waves. */
  private async runAll(upgrades: ClusterUpgrade[], others: ClusterUpgrade[]) {
    const { now, wait, say } = this.dependencies;
    const all = [...new Set([...upgrades, ...others])];
    for (let seenAt = now(), wasUnreachable = false; ; await wait(POLL_SECONDS)) {
      try {
        if (await this.advance(upgrades, all)) return withStatus(all, 'failed');
        [seenAt, wasUnreachable] = [now(), false];
      } catch (error) {
        if (now() - seenAt > MAX_UNREACHABLE_SECONDS * 1000) throw error;
        if (!wasUnreachable) say(`No further run starts until this error clears: ${describeFailure(error)}`);
        wasUnreachable = true;
      }
    }
  }

  /** Polls the runs once, and starts or pauses runs as needed. Returns whether there is nothing more to wait for. */
  private async advance(upgrades: ClusterUpgrade[], all: ClusterUpgrade[]) {
    const inProgress = () => withStatus(all, 'running', 'waiting', 'failing');
    // A paused run is polled too, because an operator may have resumed or ended it.
    const polls = await Promise.allSettled(
      [...inProgress(), ...withStatus(all, 'paused')].map((upgrade) => upgrade.poll()),
    );
    const [firstFailure] = withStatus(all, 'failed', 'failing');
    // After a failure, pause every waiting run that can be reached, even if another account cannot.
    const toPause = firstFailure ? withStatus(all, 'waiting') : [];
    const pauses = await Promise.allSettled(
      toPause.map((upgrade) => upgrade.pause(`the rollout stopped at ${firstFailure?.cluster.name}`)),
    );
    for (const each of [...polls, ...pauses]) if (each.status === 'rejected') throw each.reason;
    if (!firstFailure) {
      // Paused runs resume before new runs start.
      const ready = [...withStatus(upgrades, 'paused'), ...withStatus(upgrades, 'pending')].filter(
        ({ window }) => window.isOpen,
      );
      for (const upgrade of ready.slice(0, Math.max(0, this.pace.maxParallel - inProgress().length)))
        await upgrade.start();
    }
    for (const upgrade of [...upgrades, ...withStatus(all, 'failed')]) this.report(upgrade);
    if (firstFailure) return inProgress().length === 0;
    const left = difference(upgrades, withStatus(upgrades, 'done'));
    if (left.length > 0 && this.pace.wait === false && withStatus(all, 'running').length === 0)
      this.postponed = {
        reason: `a maintenance window, an approval or a drain holds ${namesOf(left.map(({ cluster }) => cluster))}`,
      };
    return left.length === 0 || this.postponed !== undefined;
  }

  private report(upgrade: ClusterUpgrade) {
    const description = upgrade.describe();
    if (description !== this.lastReported.get(upgrade) && description !== 'not begun')
      this.dependencies.say(`  ${upgrade.cluster.name}: ${description}`);
    this.lastReported.set(upgrade, description);
  }
}
