/** The steps that run only when etcd migrates from plain HTTP to TLS. */

import { onEachNode } from '../../../core/await-all.ts';
import { etcdMemberOf, etcdUrlsOf, swapKey } from '../../../core/run/records.ts';
import { done, waiting } from '../../runtime/step.ts';
import { controlPlaneStep } from '../context.ts';

/**
 * Only adds files, which nothing reads until etcd's manifest is swapped. The CA is encrypted for each receiving node.
 */
export const issueCertificates = controlPlaneStep(async ({ hosts, all, node: first, certificatesDir: PKI }) => {
  const source = all.find((node) => etcdMemberOf(node).url.startsWith('https:')) ?? first;
  await onEachNode(
    all.filter((node) => etcdMemberOf(node).securing),
    async (node) => {
      const { publicKey } = await hosts.run(node, 'make-key', {});
      const { sealed } = await hosts.run(
        source,
        'share-etcd-ca',
        { PKI, PUBLIC_KEY: btoa(publicKey) },
        node.instanceId,
      );
      await hosts.run(node, 'issue-etcd-certificates', { PKI, SEALED_CA: sealed });
    },
  );
  return done(`signed by the etcd CA on ${source.name}`);
});

/**
 * Updates the peer URL in etcd's member list. Members reach each other at the listed URLs, whatever their flags say.
 */
export const updatePeerUrl = controlPlaneStep(async (context) => {
  const { hosts, records, node, others, direction, etcd, certificatesDir } = context;
  const own = etcdMemberOf(node);
  const stays = (await records.find('swap', swapKey(node.instanceId, 'etcd')))?.stays;
  const peerUrl = own.securing?.[stays ? 'forward' : direction] ?? own.peerUrl;
  const { members } = await etcd();
  if (members.find(({ id }) => id === own.memberId)?.peerUrls?.includes(peerUrl)) {
    await records.put('node', node.instanceId, {
      ...node,
      controlPlane: { ...node.controlPlane, etcd: { ...own, peerUrl } },
    });
    return done(peerUrl);
  }
  const asked = [...others, node].find((each) =>
    members.some(({ id, healthy }) => healthy && id === etcdMemberOf(each).memberId),
  );
  if (asked) {
    // The command runs on the member's own node, because a rollback raises the fence only on that node.
    const through = { PKI: certificatesDir, ENDPOINTS: etcdUrlsOf(asked).join(' ') };
    await hosts.run(node, 'update-member', { ...through, MEMBER: own.memberId, PEER_URL: peerUrl }, String(Date.now()));
  }
  return waiting(`etcd has yet to list ${node.name} at ${peerUrl}`);
});
