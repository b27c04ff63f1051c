import * as z from 'zod';

const Disk = z.object({
  folder: z.string(),
  device: z.number(),
  blocks: z.number(),
  blockBytes: z.number(),
  inodes: z.number(),
  /** Zero on a file system that makes inodes as it needs them. */
  allInodes: z.number(),
});

/** What any node says of itself. */
export const Examination = z.object({
  /** One a line. */
  missingTools: z.string(),
  disks: z.object({ backups: Disk, binaries: Disk.optional(), images: Disk, etcd: Disk.nullable() }),
  /** What replank's own backups take that are past their retention. */
  prunableBytes: z.number(),
  cgroupV2: z.boolean(),
  /** The node's time, in seconds since 1970. */
  clock: z.number().optional(),
  hasPatches: z.boolean(),
  /** apt or dnf installed the kubelet. */
  packaged: z.boolean(),
  /** Empty if that offers the target, and otherwise its own words. Absent if it was not asked. */
  packageRefusal: z.string().optional(),
  /** What curl said, if a worker without packages could not reach the target at the source of binaries. */
  sourceRefusal: z.string().optional(),
  /** There is a folder for staged binaries that is mounted neither noexec nor read-only. */
  canRunBinaries: z.boolean().default(true),
  /** One a line. */
  readOnlyFolders: z.string().default(''),
  readOnlyKubeletFiles: z.string().default(''),
  /** The program that runs as the kubelet, if that is not the one that an upgrade in place replaces. */
  otherKubelet: z.string().default(''),
  /** What the installed kubelet says of its version. A package may have replaced it since it was started. */
  installedKubelet: z.string().default(''),
  /** The name that its kubelet would take at a restart. */
  registersAs: z.string().optional(),
  /** The kubelet's folder of static pods, if that is not kubeadm's. */
  otherStaticPodPath: z.string().optional(),
  /** By path: the files in the folder of static pods, other than the control plane's four. */
  otherManifests: z.record(z.string(), z.string()).default({}),
  hasSeLinux: z.boolean().default(false),
  /** The runtime's socket, if kubeadm has no instance-config.yaml to read it from. */
  criSocket: z.string().optional(),
  /** By path: the kubelet's unit and then its drop-ins, and the files of variables that they name. */
  units: z.record(z.string(), z.string()),
  environments: z.record(z.string(), z.string()),
  /** By path: each file that a --config or a --config-dir in any of those names. */
  configurations: z.record(z.string(), z.string()).default({}),
  /** kubeadm's file of the kubelet's configuration, and what the node's kubeadm would write there. Empty if that could not be had. */
  liveConfig: z.string(),
  generatedConfig: z.string(),
});
export type Examination = z.infer<typeof Examination>;
