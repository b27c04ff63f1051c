import { whyMirrorPodDiffers } from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import { isSelfHosted } from '../../../core/run/records.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { readMirrorPods, whyNotRolledOut } from '../../clients/kubernetes/control-plane.ts';
import { done, type StepFunction, waiting } from '../../runtime/step.ts';

/**
 * Verifies that the API agrees with each node about every swapped component, through its mirror pod or its DaemonSet.
 */
export const waitForMirrors: StepFunction = async ({ run, records }) => {
  const api = await connect(run);
  const [nodes, swaps, mirrorOf] = await Promise.all([records.controlPlane(), records.swaps(), readMirrorPods(api)]);
  for (const node of nodes) {
    const ownSwaps = swaps.filter(({ instanceId }) => instanceId === node.instanceId);
    for (const { component, hashAfter: hash = '' } of ownSwaps) {
      const { image } = expectationFor(node, component, 'forward');
      const reason = isSelfHosted(node, component)
        ? await whyNotRolledOut(api, component, image)
        : whyMirrorPodDiffers({ hash, image }, mirrorOf(node.name, component));
      if (reason) return waiting(`${component} on ${node.name}: ${reason}`);
    }
  }
  return done();
};
