import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

const DEFAULT_QUOTA = 2 * 1024 ** 3;

export const mebibytes = (bytes: number) => `${Math.round(bytes / 1024 ** 2).toLocaleString('en')} MiB`;

const MAKE_ROOM = 'Compact and defragment etcd a member at a time, or raise its --quota-backend-bytes.';

/** etcd takes writes, and has room for more. replank never clears an alarm. */
export function* checkEtcdSpace({ controlPlane, etcd }: ControlPlaneFacts): Iterable<Finding> {
  for (const alarm of etcd?.alarms ?? []) {
    const remedy = alarm === 'NOSPACE' ? MAKE_ROOM : 'Find the member that differs from the others, and replace it.';
    yield finding(
      'etcd-alarm',
      alarm,
      `etcd has raised the alarm ${alarm}, and takes no writes.`,
      `${remedy} Then run \`etcdctl alarm disarm\`.`,
    );
  }
  for (const { name, member, live } of controlPlane) {
    const given = Number(live.etcd?.flags.get('quota-backend-bytes') ?? 0);
    const quota = given || DEFAULT_QUOTA;
    const bytes = member?.bytes ?? 0;
    // A negative value switches the quota off.
    if (quota < 0 || bytes < quota * 0.8) continue;
    const message = `etcd's database on ${name} takes ${mebibytes(bytes)} of its quota of ${mebibytes(quota)}.`;
    yield finding(bytes < quota * 0.95 ? 'etcd-nearing-quota' : 'etcd-quota', name, message, MAKE_ROOM);
  }
}
