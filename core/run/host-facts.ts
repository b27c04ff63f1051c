import * as z from 'zod';

const Disk = z.object({
  folder: z.string(),
  device: z.number(),
  blocks: z.number(),
  blockBytes: z.number(),
  inodes: z.number(),
  /** The total number of inodes. Zero on a file system that allocates inodes on demand. */
  allInodes: z.number(),
});

/** The facts that the plan gathers on each node. */
export const ReportedHostFacts = z.object({
  /** The required tools that the node lacks, one per line. */
  missingTools: z.string(),
  disks: z.object({ backups: Disk, binaries: Disk.optional(), images: Disk, etcd: Disk.nullable() }),
  /** The size of replank's own backups that are past their retention. */
  prunableBytes: z.number(),
  cgroupV2: z.boolean(),
  /** The node's time, in seconds since 1970. */
  clock: z.number().optional(),
  hasPatches: z.boolean(),
  /** apt or dnf installed the kubelet. */
  packaged: z.boolean(),
  /** Empty if the package manager offers the target version, and otherwise its error. Absent if it was not asked. */
  packageRefusal: z.string().optional(),
  /** curl's error, if a worker without packages could not reach the target version at the source of binaries. */
  sourceRefusal: z.string().optional(),
  /** The node has a folder for staged binaries that is mounted neither noexec nor read-only. */
  canRunBinaries: z.boolean().default(true),
  /** One path per line. */
  readOnlyFolders: z.string().default(''),
  readOnlyKubeletFiles: z.string().default(''),
  /** The running kubelet's path, if an in-place upgrade would replace a different binary. */
  otherKubelet: z.string().default(''),
  /** The installed kubelet binary's version. A package may have replaced the binary since the kubelet started. */
  installedKubelet: z.string().default(''),
  /** The Node name under which the kubelet would register after a restart. */
  registersAs: z.string().optional(),
  /** The kubelet's static pod folder, if it is not kubeadm's default. */
  otherStaticPodPath: z.string().optional(),
  /** By path: the files in the static pod folder, other than the four control-plane manifests. */
  otherManifests: z.record(z.string(), z.string()).default({}),
  hasSeLinux: z.boolean().default(false),
  /** The runtime's socket, if kubeadm has no instance-config.yaml to read it from. */
  criSocket: z.string().optional(),
  /** By path: the kubelet's systemd unit and its drop-ins, and (`environments`) the EnvironmentFiles that they name. */
  units: z.record(z.string(), z.string()),
  environments: z.record(z.string(), z.string()),
  /** By path: each file that a --config or --config-dir flag in those files names. */
  configurations: z.record(z.string(), z.string()).default({}),
  /** The kubelet's config.yaml, and what the node's kubeadm would write there. Each is empty if unavailable. */
  liveConfig: z.string(),
  generatedConfig: z.string(),
});
export type ReportedHostFacts = z.infer<typeof ReportedHostFacts>;
