import type * as z from 'zod';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { ClusterSettings } from '../../core/api/cluster-settings.ts';
import type { Pool } from '../../core/api/pool.ts';
import type { BalancerPace } from './balancer.ts';

export const FROM = 'v1.33.4';
export const TO = 'v1.34.3';
export const ETCD_TO = '3.5.30-0';
export const REGISTRY = 'registry.example';
const NAME = 'simulated';

/** What a cluster of this name has in the cloud. */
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
  [TO]: 'ami-00000000000013403',
  'v1.35.0': 'ami-00000000000013500',
  'v1.36.5': 'ami-00000000000013605',
  'v1.37.2': 'ami-00000000000013702',
};
export type Release = keyof typeof AMIS;

/** For an instance to run, to join and to end, and for a pod to start, to stop and to have its volume detached. */
export const SECONDS = { boot: 20, join: 25, shutdown: 15, podStart: 4, podStop: 2, detach: 0 };

/** A simulated cluster, and what is wrong with it. */
export interface Shape {
  controlPlanes: number;
  workers: number;
  /** By default `FROM`. */
  from?: Release;
  /** The workers' version, if it is older. */
  workersAt?: Release;
  /** Releases that the source of binaries lacks. */
  unoffered?: Release[];
  /** The tag that kubeadm-config pins. */
  etcd?: string;
  /** Neither kubeadm-config nor the settings name an etcd tag, so each kubeadm takes its own. */
  unpinned?: boolean;
  /** etcd's manifests, and the API servers', were written without TLS. */
  plainEtcd?: boolean;
  externalEtcd?: { version: string; noGateway?: boolean };
  /** The components other than etcd are DaemonSets. */
  selfHosted?: boolean;
  cgroupV1?: boolean;
  /** In place of containerd. */
  runtime?: 'cri-o' | 'docker';
  /** Images that exit at start, each as `node/name:tag`. */
  broken?: string[];
  /** Images that run and never become ready, in the same form. */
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
  /** The workload's budget lets no pod go. */
  strictBudget?: boolean;
  /** The AMI that is named for the target has the old kubelet. */
  wrongAmi?: boolean;
  /** The workers are in a group that no pool names. */
  unpooled?: boolean;
  /** What the cluster's settings have in place of `SIMULATED`'s. */
  settings?: Partial<z.input<typeof ClusterSettings>>;
  /** The control-plane node that is launched next cannot be promoted from a learner. */
  joinFails?: boolean;
  /** The nodes know the API's endpoint from /etc/hosts. */
  endpointInHostsFile?: boolean;
  /** A new worker does not join by itself. */
  noUserData?: boolean;
  /** By default the load balancer reacts within a second. */
  balancer?: BalancerPace;
  /** Decides how long each command takes to arrive, and which are never delivered. By default 1. */
  seed?: number;
  /** How many pods the workload's budget lets be down at once. By default one. */
  spareReplicas?: number;
  seconds?: Partial<typeof SECONDS>;
  /** How many more pods a list of all pods shows on each worker. Nothing else sees them. */
  bystanders?: number;
}

/** What clusters.yaml would say of a simulated cluster. */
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

/** The settings with which the pool of workers differs. */
export const withPool = (pool: Partial<z.input<typeof Pool>>) => ({
  pools: { workers: { ...SIMULATED.settings.pools.workers, ...pool } },
});

export const replacedControlPlane = (maxSurge: number) =>
  ({ controlPlane: { strategy: 'replace', maxSurge, instanceRole: 'simulated-node', amis: AMIS } }) as const;
