import { judgeComponentStatus } from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import { swapKey } from '../../../core/run/records.ts';
import { done, waiting } from '../../runtime/step.ts';
import { controlPlaneStep } from '../context.ts';
import { membershipOf } from '../membership.ts';

/** The only API server is stopped at this point, so the snapshot has every write that was ever acknowledged. */
export const snapshotMember = controlPlaneStep(async ({ hosts, node }) => {
  await hosts.run(node, 'snapshot-member', {});
  return done();
});

/**
 * Restores that snapshot if the member keeps crashing on its old manifest. The node refuses if an API server has run
 * since the snapshot.
 */
export const recoverMember = controlPlaneStep(async ({ hosts, node, all, records, readStatus, certificatesDir }) => {
  if (!(await hosts.hasSent(node, 'recover-member'))) {
    const swap = await records.find('swap', swapKey(node.instanceId, 'etcd'));
    if (swap?.stays) return done('not needed');
    const verdict = judgeComponentStatus(
      expectationFor(node, 'etcd', 'back', swap),
      (await readStatus(['etcd'], 10)).etcd,
    );
    if (verdict.state === 'verified') return done('not needed');
    if (verdict.state === 'pending') return waiting(`etcd on ${node.name}: ${verdict.reason}`);
  }
  await hosts.run(node, 'recover-member', { PKI: certificatesDir, ...membershipOf(node, all) });
  return done('the old etcd could not read its data, and got the snapshot from after the API server stopped');
});
