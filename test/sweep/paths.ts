import type { Verb } from '../../core/api/operator-actions.ts';
import { NLB } from '../../local/simulator/balancer.ts';
import { SCENARIOS, type Scenario } from '../../local/simulator/scenarios.ts';
import { type Shape, TO } from '../../local/simulator/shape.ts';

export type SweptScenario = Omit<Scenario, 'action'> & {
  action?: Verb;
  /** The simulator's invariant that the scenario breaks on purpose. */
  breaks?: string;
};

/** The demo has no restore, since it promises that no write is lost. */
export const SWEPT_SCENARIOS: Record<string, SweptScenario> = {
  ...SCENARIOS,
  forwarding: { ...SCENARIOS.upgrade, shape: { ...SCENARIOS.upgrade.shape, balancer: NLB } },
  'cannot-forward': {
    ...SCENARIOS.upgrade,
    shape: { ...SCENARIOS.upgrade.shape, obstaclesToForwarding: { cp2: 'drops-packets' } },
  },
  'minor-rollback': { ...SCENARIOS.single, action: 'rollback', endsAs: 'rolled-back' },
  restore: { ...SCENARIOS.backup, action: 'restore', endsAs: 'restored', breaks: 'an acknowledged write was lost' },
};

/** How a scenario is swept. What a fault in each step of a long run would test, one in each of a short run tests as well. */
export interface Path {
  /** In place of the scenario's. There is one worker unless this says otherwise. */
  shape?: Partial<Shape>;
  /** Only these get faults, since the others are those of an upgrade. A step reads `LEG.INDEX DIRECTION KIND NODE`. */
  steps?: RegExp;
  /** On the way to its failure the run does what another scenario's does, so faults begin only where it turns. */
  fromTurn?: boolean;
}

const OF_NODES = /-pool|-member|set-image|tidy-up/;
const BETWEEN_HOPS = /verify|(?<!^0\.0 forward) plan|carry-backups/;
const OF_DAEMON_SETS = /stand-in|revive-api-server|roll-daemon-set/;
const anyOf = (...steps: RegExp[]) => new RegExp(steps.map(({ source }) => source).join('|'));

const NO_WORKER = { workers: 0 };
const LONE = { controlPlanes: 1, workers: 0 };
const BROKEN_API_SERVER = { broken: [`cp1/kube-apiserver:${TO}`] };

export const PATHS: Record<string, Path> = {
  upgrade: {},
  rollback: {},
  'lone-etcd': {},
  reconfigure: {},

  forwarding: { steps: /-balancer|stop-api-server|upgrade-kubelet/, shape: NO_WORKER },
  'cannot-forward': { steps: /-balancer/, shape: NO_WORKER },

  window: { steps: OF_NODES },
  // A lone worker's pods would have nowhere to go.
  'no-surge': { steps: OF_NODES, shape: { workers: 2 } },
  'in-place': { steps: OF_NODES, shape: { workers: 2 } },
  'replace-control-plane': { steps: OF_NODES, shape: { controlPlanes: 1 } },
  'scale-down-first': { steps: OF_NODES },
  'failed-join': { steps: OF_NODES },

  'broken-scheduler': { fromTurn: true, shape: { controlPlanes: 1 } },
  'broken-kubelet': { fromTurn: true, shape: { controlPlanes: 1, broken: [`cp1/kubelet:${TO}`] } },
  'wrong-ami': { fromTurn: true, shape: { controlPlanes: 1 } },

  'several-minors': { steps: anyOf(BETWEEN_HOPS, /plan/), shape: { ...LONE, from: 'v1.32.3' } },
  'several-minors-rollback': { fromTurn: true, shape: LONE },
  'roll-on-the-way': { steps: anyOf(BETWEEN_HOPS, /-pool|set-image|tidy-up/) },
  'etcd-patch-hop': { steps: anyOf(BETWEEN_HOPS, /upgrade-etcd/), shape: LONE },
  'etcd-patch-hop-rollback': { fromTurn: true, shape: { ...LONE, broken: ['cp1/etcd:3.6.5-0'] } },
  reversible: { steps: anyOf(BETWEEN_HOPS, /^order|^0\.\d+ forward finish/), shape: LONE },
  'reversible-rollback': { steps: /^order|finish| back /, shape: LONE },

  'only-control-plane': { steps: /plan|verify|finish/, shape: { controlPlanes: 1 } },
  'only-pool': { shape: { workers: 2 } },
  hooks: { steps: /call-hooks|-pool|finish/ },
  backup: {},
  restore: { steps: /^order|^1\./, shape: { controlPlanes: 1 } },
  'renew-certificates': { shape: LONE },
  roll: {},
  'kubelet-setting': { steps: /plan|commit|kubelet|-pool/, shape: { workers: 2 } },
  'kubelet-setting-rollback': { fromTurn: true, shape: LONE },
  'rollback-after-success': { steps: /^order| back /, shape: { controlPlanes: 1 } },

  'minor-rollback': { steps: /rehearse|plan-rollback/, shape: LONE },

  'external-etcd': { steps: /snapshot|prepull|stop-api-server/, shape: LONE },
  'external-etcd-rollback': { fromTurn: true, shape: { ...LONE, ...BROKEN_API_SERVER } },
  'plain-etcd': { steps: anyOf(BETWEEN_HOPS, /issue-certificates|upgrade-etcd|announce-peer-url/), shape: NO_WORKER },
  'plain-etcd-rollback': { fromTurn: true, shape: NO_WORKER },
  'plain-etcd-single': { steps: /issue-certificates|upgrade-etcd|announce-peer-url|swap-manifest/, shape: NO_WORKER },
  'plain-etcd-single-rollback': { fromTurn: true, shape: NO_WORKER },

  'self-hosted': { steps: anyOf(OF_DAEMON_SETS, /upgrade-etcd/), shape: NO_WORKER },
  'self-hosted-rollback': { steps: anyOf(/dismiss-stand-in/, / back /), shape: NO_WORKER },
  'self-hosted-single': { steps: anyOf(OF_DAEMON_SETS, /plan|upgrade-etcd/), shape: NO_WORKER },
  'self-hosted-single-rollback': { steps: anyOf(/dismiss-stand-in/, / back /), shape: NO_WORKER },

  'private-registry': { steps: /prepull/, shape: { controlPlanes: 1 } },
  'missing-image': { steps: /prepull| back /, shape: NO_WORKER },
};
