import { type Finding, finding } from '../../../core/api/findings.ts';
import type { Survey } from '../facts/cluster-facts.ts';

/** An add-on that is short of pods now would never finish its rollout, and by then the control plane is upgraded. */
export function* checkAddons({ addons, intent }: Survey): Iterable<Finding> {
  for (const [name, { otherManager = '', unfinished = '', image = '', isHeld = false } = {}] of Object.entries(
    addons,
  )) {
    if (otherManager && intent.to)
      yield finding(
        'addon-managed-elsewhere',
        name,
        `${name} is not kubeadm's, since ${otherManager}. It is left alone, at ${image}.`,
        'Upgrade it with whatever installed it.',
      );
    if (!otherManager && isHeld && intent.to)
      yield finding(
        'addon-rollout-held',
        name,
        `${name} is paused, or has the update strategy OnDelete. Its template is upgraded, and the pods that run keep ${image}.`,
        'Roll it out yourself afterwards.',
      );
    if (!otherManager && unfinished)
      yield finding('addon-unhealthy', name, `${unfinished}.`, 'Repair it, or let its rollout finish.');
  }
}
