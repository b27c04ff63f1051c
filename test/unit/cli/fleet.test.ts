import { describe, expect, it } from 'vitest';
import { ClusterUpgrade, type FleetConnection } from '../../../cli/fleet/cluster-upgrade.ts';
import { Rollout } from '../../../cli/fleet/rollout.ts';
import { wavesOf } from '../../../cli/fleet/waves.ts';
import { runIdOf, UPGRADE_REQUESTED } from '../../../core/api/request.ts';
import { newRun } from '../../../core/run/new-run.ts';
import type { Run } from '../../../core/run/run.ts';
import { entryOf, TO } from '../../../local/simulator/shape.ts';

const ENDS = {
  well: { state: 'succeeded' },
  badly: { state: 'rolled-back' },
  waiting: { state: 'parked', awaiting: { what: 'window' } },
} as const;

/** Deployments in which each run takes a minute. test/sweep/fleet.ts has the real ones. */
function fleetOf(...waves: string[][]) {
  const state = {
    now: 0,
    isUnreachable: false,
    hidden: '',
    unhealthy: '',
    ends: {} as Record<string, keyof typeof ENDS>,
  };
  const sent: string[] = [];
  const stored = new Map<string, Run>();
  const connection = {
    now: () => state.now,
    hasLostExecution: async () => false,
    runs: {
      lastOf: async (name: string) =>
        [...stored.values()].findLast(({ request }) => request.cluster === name && !request.planOnly),
      recordsOf: () => ({ pendingAction: async () => undefined }),
      async find(id: string) {
        const run = stored.get(id);
        if (state.isUnreachable || run?.request.cluster === state.hidden) throw new Error('The token has expired');
        if (run?.state !== 'running' || state.now < Date.parse(run.createdAt) + 60_000) return run;
        const { cluster, planOnly } = run.request;
        const end = planOnly
          ? { state: cluster === state.unhealthy ? 'blocked' : 'planned' }
          : ENDS[state.ends[cluster] ?? 'well'];
        return Object.assign(run, end, { endedAt: new Date(state.now).toISOString() });
      },
    },
    async send({ id, detail, 'detail-type': type }) {
      const verb =
        type === UPGRADE_REQUESTED ? (detail.planOnly ? 'check' : 'upgrade') : type.split(' ')[0].toLowerCase();
      sent.push(`${state.now / 1000} ${verb} ${detail.cluster}`);
      const running = { state: 'running', createdAt: new Date(state.now).toISOString(), obeyed: id };
      if (verb === 'pause') Object.assign(stored.get(detail.runId), { awaiting: undefined, obeyed: id });
      else if (verb === 'resume') Object.assign(stored.get(detail.runId), running);
      else {
        const run = newRun({ id: runIdOf(detail.cluster, id), request: detail });
        stored.set(run.id, { ...run, ...running });
      }
    },
  } as FleetConnection;

  async function rollOut({ retry = false, meanwhile = () => {}, to = TO, maxParallel = 2, waits = true } = {}) {
    sent.length = 0;
    const wait = async (seconds: number) => {
      state.now += seconds * 1000;
      meanwhile();
    };
    const rollout = new Rollout(
      { soakSeconds: 600, maxParallel, retry, wait: waits },
      { now: connection.now, wait, say: () => {} },
    );
    const upgrades = waves.map((wave) =>
      wave.map((name) => new ClusterUpgrade(entryOf(name), connection, { cluster: name, to })),
    );
    const failed = await rollout.run(upgrades);
    return rollout.postponed ?? failed.map(({ cluster }) => cluster.name);
  }
  return { state, stored, sent, rollOut, verbs: () => sent.map((line) => line.replace(/^\d+ /, '')) };
}

describe('a rollout', () => {
  it('that does not wait ends at a soak or a closed window, and a repeat goes on from there', async () => {
    const { rollOut, sent, state } = fleetOf(['a'], ['b']);
    const soaking = { reason: 'wave 1 is soaking', until: new Date(660_000).toISOString() };
    expect([await rollOut({ waits: false }), [...sent], state.now]).toEqual([soaking, ['0 upgrade a'], 60_000]);
    expect([await rollOut({ waits: false }), [...sent]]).toEqual([soaking, []]);
    Object.assign(state, { now: 700_000, ends: { b: 'waiting' } });
    expect(await rollOut({ waits: false })).toEqual({ reason: expect.stringContaining('holds b') });
    expect(sent).toEqual(['700 check a', '760 upgrade b']);
  });

  it('keeps to its cap, and soaks and checks a wave before the next. A repeat sends nothing', async () => {
    const { rollOut, sent } = fleetOf(['a'], ['b', 'c', 'd']);
    expect(await rollOut()).toEqual([]);
    expect(sent).toEqual(['0 upgrade a', '660 check a', '720 upgrade b', '720 upgrade c', '780 upgrade d']);
    expect([await rollOut(), sent]).toEqual([[], []]);
  });

  it('stops at a failure, pauses what would go on by itself, and goes on only with --retry', async () => {
    const { rollOut, state, verbs } = fleetOf(['a', 'b', 'c'], ['d']);
    state.ends = { a: 'waiting', b: 'badly' };
    expect([await rollOut(), verbs()]).toEqual([['b'], ['upgrade a', 'upgrade b', 'pause a']]);
    state.ends = {};
    expect([await rollOut(), verbs()]).toEqual([['b'], []]);
    expect(await rollOut({ retry: true })).toEqual([]);
    expect(verbs().join(', ')).toBe('resume a, upgrade b, upgrade c, check a, check b, check c, upgrade d');
  });

  it('stops if a cluster becomes unhealthy during the soak', async () => {
    const { rollOut, state, verbs } = fleetOf(['a'], ['b']);
    state.unhealthy = 'a';
    expect([await rollOut(), verbs()]).toEqual([['a'], ['upgrade a', 'check a']]);
    state.unhealthy = '';
    expect([await rollOut({ retry: true }), verbs()]).toEqual([[], ['check a', 'upgrade b']]);
  });

  it('upgrades a cluster again if another run has changed it since the success', async () => {
    const { rollOut, verbs } = fleetOf(['a']);
    await rollOut();
    await rollOut({ to: 'v1.35.0' });
    expect([await rollOut(), verbs()]).toEqual([[], ['upgrade a']]);
  });

  it('reads the state of a run that it paused, before resuming that run', async () => {
    const { rollOut, state, stored, verbs } = fleetOf(['a', 'b', 'c']);
    state.ends = { a: 'waiting', b: 'waiting', c: 'badly' };
    await rollOut({ maxParallel: 3 });
    state.ends = {};
    const meanwhile = () => Object.assign([...stored.values()][1], { state: 'halted' });
    expect([await rollOut({ retry: true, maxParallel: 1, meanwhile }), verbs()]).toEqual([['b'], ['resume a']]);
  });

  it('pauses what it can reach after a failure, although it cannot reach all', async () => {
    const { rollOut, state, verbs } = fleetOf(['a', 'b', 'c']);
    state.ends = { a: 'waiting', b: 'badly' };
    state.hidden = 'c';
    await expect(rollOut({ maxParallel: 3 })).rejects.toThrow('expired');
    expect(verbs()).toContain('pause a');
  });

  it('begins nothing while an account cannot be read, and gives up in the end', async () => {
    const { rollOut, state, sent } = fleetOf(['a', 'b', 'c', 'd', 'e']);
    const meanwhile = () => {
      state.isUnreachable = state.now !== 300_000;
    };
    await expect(rollOut({ meanwhile })).rejects.toThrow('expired');
    expect(sent).toEqual(['0 upgrade a', '0 upgrade b', '300 upgrade c', '300 upgrade d']);
  });
});

describe('waves', () => {
  const clusters = ['prod', 'dev', 'prod', 'test'].map((env, index) => ({ index, labels: { env } }));
  const indexes = (...selectors: string[]) =>
    wavesOf(clusters, selectors).map((wave) => wave.map(({ index }) => index));

  it('are a canary and the rest by default', () => expect(indexes()).toEqual([[0], [1, 2, 3]]));
  it('each take from what is left', () => expect(indexes('env=dev', 'env!=prod')).toEqual([[1], [3], [0, 2]]));
  it('are never empty', () => expect(() => indexes('env=dve')).toThrow('matches none'));
});
