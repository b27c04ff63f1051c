import { mirrorDisagrees } from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import { isSelfHosted } from '../../../core/run/records.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { readMirrors, whyNotRolledOut } from '../../clients/kubernetes/control-plane.ts';
import type { StepFunction } from '../../runtime/step.ts';
import { done, waiting } from '../../runtime/step.ts';

/** The second witness: the cluster's own view of every swapped pod, or of its DaemonSet, agrees with the node's. */
export const waitForMirrors: StepFunction = async ({ run, records }) => {
  const api = await connect(run);
  const [nodes, swaps, mirrorOf] = await Promise.all([records.controlPlane(), records.swaps(), readMirrors(api)]);
  for (const node of nodes) {
    for (const { component, hashAfter: hash = '' } of swaps.filter(
      ({ instanceId }) => instanceId === node.instanceId,
    )) {
      const { image } = expectationFor(node, component, 'forward');
      const reason = isSelfHosted(node, component)
        ? await whyNotRolledOut(api, component, image)
        : mirrorDisagrees({ hash, image }, mirrorOf(node.name, component));
      if (reason) return waiting(`${component} on ${node.name}: ${reason}`);
    }
  }
  return done();
};
