import type * as z from 'zod';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { ClusterSettings } from '../../core/api/cluster-settings.ts';
import type { HookEvent } from '../../core/api/hooks.ts';
import type { Pool } from '../../core/api/pool.ts';

export const FROM = 'v1.33.4';
export const TO = 'v1.34.3';
/** The first release of the same minor as `TO`. */
export const FIRST_PATCH = 'v1.34.0';
export const ETCD_TO = '3.5.30-0';
export const REGISTRY = 'registry.example';
const NAME = 'simulated';

/** The names of a simulated cluster's AWS resources. */
export const resourcesOf = (cluster = NAME) => ({
  cluster,
  groups: { controlPlane: `${cluster}-control-plane`, workers: `${cluster}-workers` },
  targetGroup: `arn:aws:elasticloadbalancing:us-east-1:000000000000:targetgroup/${cluster}/0123456789abcdef`,
});
export const { groups: GROUPS, targetGroup: TARGET_GROUP } = resourcesOf();
/** The releases that the source of binaries offers, each with its AMI. */
export const AMIS = {
  'v1.31.4': 'ami-00000000000013104',
  'v1.32.3': 'ami-00000000000013203',
  [FROM]: 'ami-00000000000013304',
  [FIRST_PATCH]: 'ami-00000000000013400',
  [TO]: 'ami-00000000000013403',
  'v1.35.0': 'ami-00000000000013500',
  'v1.36.5': 'ami-00000000000013605',
  'v1.37.2': 'ami-00000000000013702',
};
export type Release = keyof typeof AMIS;
/** Another AMI with the kubelet of `FROM`. */
export const PATCHED_AMI = 'ami-0000000000013304f';
/** The stack may read the SSM parameters under this path. */
export const AMI_PARAMETERS = '/simulated/amis';

/** How long an instance takes to boot, join and shut down, and a pod to start, stop and have its volume detached. */
export const SECONDS = { boot: 20, join: 25, shutdown: 15, podStart: 4, podStop: 2, detach: 0 };

/** A load balancer's delays in seconds. A target's state changes after `threshold` health checks in a row. */
export type BalancerTiming = Record<'registering' | 'draining' | 'interval' | 'threshold', number>;

/** The layout of a simulated cluster, and the faults that it has. */
export interface Shape {
  controlPlanes: number;
  workers: number;
  /** The version that the cluster starts at. The default is `FROM`. */
  from?: Release;
  /** The workers' version, if it is older than the control plane's. */
  workersAt?: Release;
  /** Releases that the source of binaries lacks. */
  unoffered?: Release[];
  /** The etcd image tag that kubeadm-config pins. */
  etcd?: string;
  /** Neither kubeadm-config nor the settings name an etcd tag, so each kubeadm uses its default. */
  unpinned?: boolean;
  /** etcd and the API servers talk plain HTTP, without TLS. */
  plainEtcd?: boolean;
  externalEtcd?: { version: string; noGateway?: boolean };
  /** The components other than etcd are DaemonSets. */
  selfHosted?: boolean;
  cgroupV1?: boolean;
  /** The container runtime. The default is containerd. */
  runtime?: 'cri-o' | 'docker';
  /** Components whose files are broken on disk, each as `node/name`. Only a rehearsal meets those files. */
  brokenFiles?: string[];
  /** Keys in etcd, as `resource/name`, with the minors of the API server that cannot decode them or do not serve them. */
  oddKeys?: Record<string, Record<string, 'failed' | 'not-served'>>;
  /** Images that exit at start, each as `node/name:tag`. A rehearsal foresees neither these nor the next. */
  broken?: string[];
  /** Images that run but never become ready, each as `node/name:tag`. */
  neverReady?: string[];
  /** The new etcd leaves its data unreadable before it exits. */
  corruptsData?: boolean;
  /** A webhook refuses mirror pods. */
  refusesMirrors?: boolean;
  /** No image can be pulled. */
  registryDown?: boolean;
  /** Only a kubelet has the registry's credentials. */
  privateRegistry?: boolean;
  /** Images that the registry lacks, each as `name:tag`. */
  unpullable?: string[];
  /** The workload's PodDisruptionBudget allows no eviction. */
  strictBudget?: boolean;
  /** The AMI for the target version has the old kubelet. */
  wrongAmi?: boolean;
  /** The workers are in an Auto Scaling group that no pool names. */
  unpooled?: boolean;
  /** Overrides for the settings of `SIMULATED`. */
  settings?: Partial<z.input<typeof ClusterSettings>>;
  /** The etcd member of a new control-plane node cannot be promoted from learner to voter. */
  joinFails?: boolean;
  /** The nodes know the API's endpoint from /etc/hosts. */
  endpointInHostsFile?: boolean;
  /** A new worker does not join by itself. */
  noUserData?: boolean;
  /** What keeps a control-plane node from forwarding connections, by the node's name. */
  obstaclesToForwarding?: Record<string, 'guards-port' | 'drops-packets' | 'bypasses-netfilter'>;
  /** By default the load balancer reacts within a second. */
  balancer?: BalancerTiming;
  /** Decides how long each command takes to arrive, and which are never delivered. By default 1. */
  seed?: number;
  /** How many pods the workload's PodDisruptionBudget allows to be down at once. The default is 1. */
  spareReplicas?: number;
  seconds?: Partial<typeof SECONDS>;
  /** What a hook answers, given how often it has been called with the same key. By default, continue. */
  answerHook?(event: HookEvent, earlierCalls: number): unknown;
  /** The number of extra pods on each worker. They appear only in the list of all pods, to make it large. */
  fillerPods?: number;
}

/** The clusters.yaml entry of a simulated cluster. */
export function entryOf(name: string): ClusterEntry {
  const { groups, targetGroup } = resourcesOf(name);
  return {
    name,
    account: '000000000000',
    region: 'us-east-1',
    file: 'the simulation',
    profile: undefined,
    labels: {},
    local: undefined,
    settings: ClusterSettings.parse({
      kubeconfigSecret: `replank/${name}`,
      targetGroups: [targetGroup],
      etcdImageTags: { [TO]: ETCD_TO },
      allowConfigurationChanges: true,
      pools: { workers: { autoScalingGroup: groups.workers, instanceRole: 'simulated-node', amis: AMIS } },
    }),
  };
}
export const SIMULATED = entryOf(NAME);

export const settingsFor = ({ settings, unpinned }: Shape) =>
  ClusterSettings.parse({ ...SIMULATED.settings, ...(unpinned && { etcdImageTags: {} }), ...settings });

export const offeredIn = ({ unoffered = [] }: Shape) =>
  Object.keys(AMIS).filter((release) => !unoffered.some((each) => each === release));

/** Settings that override some fields of the pool `workers`. */
export const withPool = (pool: Partial<z.input<typeof Pool>>) => ({
  pools: { workers: { ...SIMULATED.settings.pools.workers, ...pool } },
});

export const replacedControlPlane = (maxSurge: number) =>
  ({ controlPlane: { strategy: 'replace', maxSurge, instanceRole: 'simulated-node', amis: AMIS } }) as const;
