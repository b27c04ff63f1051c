import { COMPONENTS } from '../../../model/components.ts';
import { blocker, type Finding } from '../../../model/plan.ts';
import type { Inspection } from '../inspection.ts';

/** Each component is healthy, and is defined by one file. */
export function* checkControlPlane({ controlPlane }: Inspection): Iterable<Finding> {
  for (const { name, healthy, lookalikes } of controlPlane) {
    for (const component of COMPONENTS.filter((each) => !healthy[each])) {
      yield blocker(
        'component-unhealthy',
        name,
        `${component} is not running, or fails its health check.`,
        'Repair it first.',
      );
    }
    for (const file of lookalikes) {
      yield blocker(
        'duplicate-manifest',
        name,
        `${file} defines a control-plane pod too, and the kubelet may prefer it to the upgraded manifest.`,
        'Move it out of that folder.',
      );
    }
  }
}
