import { describeFailure } from '../failure.ts';
import type { Errand, Standing } from './cluster-upgrade.ts';

const POLL_SECONDS = 10;
/** An account that cannot be read may hide a failure, so nothing begins meanwhile. After this long the rollout gives up. */
const BLIND_SECONDS = 600;

export interface Pace {
  soakSeconds: number;
  /** How many clusters may be begun and not finished. */
  cap: number;
  retry: boolean;
}

interface Bearings {
  now(): number;
  wait(seconds: number): Promise<unknown>;
  say(text: string): void;
}

const those = (errands: Errand[], ...standings: Standing[]) =>
  errands.filter(({ standing }) => standings.includes(standing));

/** Takes waves of clusters one after the other, and begins nothing more once anything has failed. */
export class Rollout {
  private readonly said = new Map<Errand, string>();

  constructor(
    private readonly pace: Pace,
    private readonly bearings: Bearings,
  ) {}

  /** Returns the errands that failed. */
  async through(waves: Errand[][]) {
    const { now, wait, say } = this.bearings;
    const everyUpgrade = waves.flat();
    await Promise.all(everyUpgrade.map((errand) => errand.open(this.pace.retry)));
    for (const [index, wave] of waves.entries()) {
      say(`Wave ${index + 1} of ${waves.length}`);
      const failed = await this.carryOut(wave, everyUpgrade);
      if (failed.length > 0 || index === waves.length - 1) return failed;

      const soakEnds =
        Math.max(...wave.map(({ run }) => Date.parse(run?.endedAt ?? ''))) + this.pace.soakSeconds * 1000;
      if (now() < soakEnds) say(`Soaking until ${new Date(soakEnds).toISOString()}`);
      while (now() < soakEnds) await wait(Math.min(POLL_SECONDS, (soakEnds - now()) / 1000));
      const checks = await Promise.all(wave.map((errand) => errand.checkUp().open(this.pace.retry)));
      const unwell = await this.carryOut(checks, everyUpgrade);
      if (unwell.length > 0) return unwell;
    }
    return [];
  }

  /** `others` count too: an earlier command may have had other waves. */
  private async carryOut(errands: Errand[], others: Errand[]) {
    const { now, wait, say } = this.bearings;
    const all = [...new Set([...errands, ...others])];
    for (let seenAt = now(), wasBlind = false; ; await wait(POLL_SECONDS)) {
      try {
        if (await this.advance(errands, all)) return those(all, 'failed');
        [seenAt, wasBlind] = [now(), false];
      } catch (error) {
        if (now() - seenAt > BLIND_SECONDS * 1000) throw error;
        if (!wasBlind) say(`Nothing begins until this has passed: ${describeFailure(error)}`);
        wasBlind = true;
      }
    }
  }

  /** One look, and what follows from it. Returns whether there is nothing more to wait for. */
  private async advance(errands: Errand[], all: Errand[]) {
    const inHand = () => those(all, 'running', 'waiting', 'failing');
    // One that is held may have been resumed, or ended, by hand.
    const looks = await Promise.allSettled([...inHand(), ...those(all, 'held')].map((errand) => errand.look()));
    const [culprit] = those(all, 'failed', 'failing');
    // Wherever it can be done, even if another account cannot be reached.
    const waking = culprit ? those(all, 'waiting') : [];
    const holds = await Promise.allSettled(
      waking.map((errand) => errand.hold(`the rollout stopped at ${culprit?.cluster.name}`)),
    );
    for (const each of [...looks, ...holds]) if (each.status === 'rejected') throw each.reason;
    if (!culprit) {
      // What is half done comes first.
      const ready = [...those(errands, 'held'), ...those(errands, 'pending')].filter(({ window }) => window.isOpen);
      for (const errand of ready.slice(0, Math.max(0, this.pace.cap - inHand().length))) await errand.start();
    }
    for (const errand of [...errands, ...those(all, 'failed')]) this.tell(errand);
    return culprit ? inHand().length === 0 : those(errands, 'done').length === errands.length;
  }

  private tell(errand: Errand) {
    const news = errand.describe();
    if (news !== this.said.get(errand) && news !== 'not begun') this.bearings.say(`  ${errand.cluster.name}: ${news}`);
    this.said.set(errand, news);
  }
}
