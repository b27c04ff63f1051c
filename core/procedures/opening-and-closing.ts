/** How every procedure that is planned begins and ends. */

import type { OwedHooks } from './owed-hooks.ts';
import { about, each, either, hooks, type Part, phase, steps, when } from './sequence.ts';
import type { UpgradeFacts } from './upgrade-facts.ts';

const callOwedHooks = about<OwedHooks>((owed) => ({ phase: 'hooks', ...owed }), 'call-hooks');

export const opening = steps<UpgradeFacts>(phase('prepare', 'plan'), each('owedHooks', callOwedHooks));

/** The last steps before the first change. `parts` are those of one procedure. */
export const prepare = (...parts: Part<UpgradeFacts>[]) =>
  phase<UpgradeFacts>('prepare', hooks('before-run'), when('isResumed', 'carry-backups'), ...parts, 'suspend-scaling');

/** The last step calls the after-run hooks, since every way in which a run ends leads there. */
export const closing = steps<UpgradeFacts>(
  when('needsVerifying', phase('wrap-up', 'verify')),
  // Auto Scaling gets its health checks back only once the cluster has been verified, and not between hops.
  either('hasNextHop', phase('prepare', 'plan'), phase('wrap-up', when('needsVerifying', 'restore-scaling'), 'finish')),
);
