import { describeScope, kindOfChange } from '../../core/api/scope.ts';
import type { Run } from '../../core/run/run.ts';

/** What a run is for, in a few words, such as "production to v1.34.3". */
export function describeRun({
  request: { cluster },
  intent,
  to,
  succeededAt,
}: Pick<Run, 'request' | 'intent' | 'to' | 'succeededAt'>) {
  const scope = describeScope(intent, cluster);
  const purpose = {
    upgrade: `${scope}${to && ` to ${to}`}`,
    roll: `a roll of ${scope}`,
    'renew-certificates': `new certificates for ${scope}`,
  }[kindOfChange(intent)];
  return succeededAt ? `the rollback of ${purpose}` : purpose;
}
