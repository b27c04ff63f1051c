/** What the model of EC2 and Auto Scaling knows of an instance and of a group. */

export interface Instance {
  id: string;
  address: string;
  launchedAt: string;
  state: 'pending' | 'running' | 'shutting-down' | 'terminated';
  imageId: string;
  tags: Record<string, string>;
  group?: Group;
  clientToken?: string;
  /** The request that launched it, which a repeat of its token has to match. */
  request?: string;
  failedChecks?: number;
  type?: string;
  isSpot?: boolean;
  zone?: string;
  placementGroup?: string;
  /** Its subnet is IPv6-only, so EC2 shows no private IPv4 address. */
  isIpv6Only?: boolean;
  /** Until when a launch lifecycle hook holds it. An instance that was attached has met no hook. */
  launchHeldUntil?: number;
  isProtected?: boolean;
  /** Until when a lifecycle hook holds it. */
  heldUntil?: number;
  /** Until when it is being attached. */
  pendingUntil?: number;
  /** Its group lists it, and does not count it. */
  isOnStandby?: boolean;
  /** The group that it was in when it was terminated, which lists it until it has ended. */
  formerGroup?: Group;
  endedAt?: number;
}

interface TemplateVersion {
  volumes?: { deviceName: string; ebs: { snapshotId?: string; volumeSize?: number } }[];
  imageId: string;
  /** It describes the instance type by attributes, and names none. */
  hasInstanceRequirements?: boolean;
  clientToken?: string;
  request?: string;
  deleted?: boolean;
}

export interface Group {
  name: string;
  /** Its launch template, which has the group's name. Version n is at index n - 1. */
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
  /** An AMI that those types name for themselves, and that the group launches whatever its template says. */
  overrideImageId?: string;
  capacityType?: 'vcpu' | 'memory-mib';
  placementGroup?: string;
  capacityReservationPreference?: string;
  /** The role in its instances' profile, if that is not the one that the cluster's settings name. */
  instanceRole?: string;
  /** How long a lifecycle hook holds an instance that the group launches. */
  launchHookSeconds?: number;
  /** How long a lifecycle hook holds an instance that the group terminates. */
  holdSeconds?: number;
  /** The instance's lifecycle state meanwhile, if it is not a hook that holds it. */
  holdsAs?: 'Terminating' | 'Terminating:Retained';
}
