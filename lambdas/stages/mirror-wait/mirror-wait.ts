import { connect } from '../../kubernetes/api.ts';
import { readMirrors } from '../../kubernetes/control-plane.ts';
import { expectationFor } from '../../model/expectation.ts';
import { mirrorDisagrees } from '../../model/witness.ts';
import { done, type StepFunction, waiting } from '../../stage/step.ts';

/** The second witness: the cluster's own view of every swapped pod agrees with the node's. */
export const waitForMirrors: StepFunction = async ({ run, records }) => {
  const [nodes, swaps, mirrorOf] = await Promise.all([
    records.controlPlane(),
    records.swaps(),
    connect(run).then(readMirrors),
  ]);
  for (const node of nodes) {
    for (const { component, hashAfter: hash = '' } of swaps.filter(
      ({ instanceId }) => instanceId === node.instanceId,
    )) {
      const { image } = expectationFor(node, component, 'forward');
      const reason = mirrorDisagrees({ hash, image }, mirrorOf(node.name, component));
      if (reason) return waiting(`${component} on ${node.name}: ${reason}`);
    }
  }
  return done();
};
