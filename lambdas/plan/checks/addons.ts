import { type Finding, finding } from '../../../core/api/findings.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';

/**
 * An add-on that is short of pods now would never finish its rollout, which starts only after the control plane is
 * upgraded.
 */
export function* checkAddons({ addons, intent }: RequestFacts): Iterable<Finding> {
  for (const [name, addon] of Object.entries(addons)) {
    if (!addon) continue;
    const { otherManager, unfinished, image = '', needsManualRollout } = addon;
    if (otherManager && intent.to)
      yield finding(
        'addon-managed-elsewhere',
        name,
        `${name} is not kubeadm's, since ${otherManager}. It is left alone, at ${image}.`,
        `Upgrade ${name} with whatever installed it.`,
      );
    if (!otherManager && needsManualRollout && intent.to)
      yield finding(
        'addon-rollout-held',
        name,
        `${name} is paused, or has the update strategy OnDelete. Its template is upgraded, and the pods that run keep ${image}.`,
        `Roll ${name} out yourself afterwards.`,
      );
    if (!otherManager && unfinished)
      yield finding('addon-unhealthy', name, `${unfinished}.`, `Repair ${name}, or let its rollout finish.`);
  }
}
