/** The steps that only etcd's move to TLS has. */

import { etcdUrlsOf, memberOf, swapKey } from '../../../core/run/records.ts';
import { onEach } from '../../../core/together.ts';
import type { StepFunction } from '../../runtime/step.ts';
import { done, waiting } from '../../runtime/step.ts';
import { inHand } from '../context.ts';

/** It only adds files, which nothing reads before its swap. The authority goes from node to node, sealed. */
export const issueCertificates: StepFunction = async (context) => {
  const { hosts, all, node: first, certificatesDir: PKI } = await inHand(context);
  const source = all.find((node) => memberOf(node).url.startsWith('https:')) ?? first;
  await onEach(
    all.filter((node) => memberOf(node).securing),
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
  return done(`by the authority on ${source.name}`);
};

/** Members call each other at the URLs in etcd's own list, whatever their flags say. */
export const announcePeerUrl: StepFunction = async (context) => {
  const { hosts, records, node, others, direction, etcd, certificatesDir } = await inHand(context);
  const own = memberOf(node);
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
    members.some(({ id, healthy }) => healthy && id === memberOf(each).memberId),
  );
  if (asked) {
    // It runs on the member's own node, since the way back raises the fence only there.
    const through = { PKI: certificatesDir, ENDPOINTS: etcdUrlsOf(asked).join(' ') };
    await hosts.run(node, 'update-member', { ...through, MEMBER: own.memberId, PEER_URL: peerUrl }, String(Date.now()));
  }
  return waiting(`etcd has yet to list ${node.name} at ${peerUrl}`);
};
