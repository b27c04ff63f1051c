/** The model's records of an EC2 instance and of an Auto Scaling group. */

/** The model has one network, in which every instance is. */
export const NETWORK = {
  vpc: 'vpc-0a1b2c3d4e5f60001',
  subnet: 'subnet-0a1b2c3d4e5f60001',
  securityGroup: 'sg-0a1b2c3d4e5f60001',
};

export interface Instance {
  id: string;
  address: string;
  launchedAt: string;
  state: 'pending' | 'running' | 'shutting-down' | 'terminated';
  imageId: string;
  tags: Record<string, string>;
  group?: Group;
  clientToken?: string;
  /** The request that launched the instance. A request with the same client token must match it. */
  request?: string;
  failedChecks?: number;
  type?: string;
  isSpot?: boolean;
  zone?: string;
  placementGroup?: string;
  /** The subnet is IPv6-only, so EC2 shows no private IPv4 address. */
  isIpv6Only?: boolean;
  /** The time at which a launch lifecycle hook releases the instance. Attached instances skip the hook. */
  launchHeldUntil?: number;
  isProtected?: boolean;
  /** The time at which a termination lifecycle hook releases the instance. */
  heldUntil?: number;
  /** The time at which an attached instance leaves the Pending state. */
  pendingUntil?: number;
  /** The group lists an instance on Standby, but does not count it as capacity. */
  isOnStandby?: boolean;
  /** The group that the instance was terminated in. The group lists the instance until it has shut down. */
  formerGroup?: Group;
  endedAt?: number;
}

interface TemplateVersion {
  volumes?: { deviceName: string; ebs: { snapshotId?: string; volumeSize?: number } }[];
  imageId: string;
  /** The version selects instance types by attributes, and names no type. */
  hasInstanceRequirements?: boolean;
  clientToken?: string;
  request?: string;
  deleted?: boolean;
}

export interface Group {
  name: string;
  /** The group's launch template, which has the group's name. Version n is at index n - 1. */
  template: { id: string; tags: Record<string, string>; versions: TemplateVersion[] };
  templateVersion: string;
  min: number;
  max: number;
  desired: number;
  suspended: Set<string>;
  healthCheckType: string;
  gracePeriodSeconds: number;
  targetGroups: string[];
  tags: Record<string, string>;
  refreshing: boolean;
  /** The instance types of a mixed instances policy. */
  types?: string[];
  /** An AMI in the policy's overrides. The group launches this AMI whatever its launch template says. */
  overrideImageId?: string;
  capacityType?: 'vcpu' | 'memory-mib';
  placementGroup?: string;
  capacityReservationPreference?: string;
  /** The role in the instance profile, if it differs from the role that the cluster's settings name. */
  instanceRole?: string;
  /** How long a lifecycle hook holds an instance that the group launches. */
  launchHookSeconds?: number;
  /** How long a lifecycle hook holds an instance that the group terminates. */
  holdSeconds?: number;
  /** The lifecycle state during `holdSeconds`, if the delay is not caused by a hook. */
  holdsAs?: 'Terminating' | 'Terminating:Retained';
}
