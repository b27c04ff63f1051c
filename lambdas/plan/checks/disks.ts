import { sumBy } from 'es-toolkit';
import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';
import type { ExaminedNode } from '../facts/host-facts.ts';
import { mebibytes } from './etcd-space.ts';

const MIB = 1024 ** 2;
/** Rounded up from the v1.34 release: three binaries, staged and backed up; and six images, packed and unpacked. */
const BINARIES = 500 * MIB;
const IMAGES = 900 * MIB;
const INODES = 20_000;

interface Need {
  disk: ExaminedNode['disks']['etcd'];
  what: string;
  bytes: number;
}

/** The disk space that `copies` snapshots need on a control-plane node, less the `freedBytes` that pruning frees first. */
export function roomForSnapshots(
  { controlPlane }: ControlPlaneFacts,
  { disks }: ExaminedNode,
  copies = 1,
  freedBytes = 0,
) {
  const database = Math.max(0, ...controlPlane.map(({ member }) => member?.bytes ?? 0));
  // An external etcd's snapshot arrives in base64, and the decoded copy is written to the same disk.
  const external =
    2.4 * Math.max(0, ...controlPlane.flatMap(({ externalEtcd = [] }) => externalEtcd.map(({ bytes }) => bytes)));
  return [
    { disk: disks.backups, what: 'snapshots', bytes: external + database * copies - freedBytes },
    { disk: disks.etcd, what: 'a copy of the database', bytes: database },
  ];
}

/** Each file system has room for all that the run puts on it. Backups that are past their retention are pruned first. */
export function* checkDisks(facts: ControlPlaneFacts): Iterable<Finding> {
  for (const node of facts.examined) {
    const { name, isControlPlane, disks, prunableBytes } = node;
    const onControlPlane = [
      ...roomForSnapshots(facts, node, facts.controlPlane.length === 1 ? 2 : 1, prunableBytes),
      { disk: disks.images, what: 'images', bytes: IMAGES },
    ];
    yield* checkRoom(name, [
      { disk: disks.binaries ?? disks.backups, what: 'staged binaries', bytes: BINARIES / 2 },
      { disk: disks.backups, what: 'backups of binaries', bytes: BINARIES / 2 },
      ...(isControlPlane ? onControlPlane : []),
    ]);
  }
}

export function* checkRoom(name: string, needs: Need[]): Iterable<Finding> {
  for (const disk of new Map(needs.toReversed().map((need) => [need.disk?.device, need.disk])).values()) {
    if (!disk) continue;
    const here = needs.filter((need) => need.disk?.device === disk.device);
    const [needed, free] = [sumBy(here, ({ bytes }) => bytes), disk.blocks * disk.blockBytes];
    const remedy = `Free some space in ${disk.folder} on ${name}, or grow the volume.`;
    if (free < needed) {
      const what = here.map((need) => need.what).join(', ');
      yield finding(
        'disk-full',
        name,
        `${disk.folder} has ${mebibytes(free)} free, and needs ${mebibytes(needed)} for ${what}.`,
        remedy,
      );
    }
    if (disk.allInodes > 0 && disk.inodes < INODES) {
      yield finding('disk-full', name, `${disk.folder} has ${disk.inodes} inodes free, and needs ${INODES}.`, remedy);
    }
  }
}
