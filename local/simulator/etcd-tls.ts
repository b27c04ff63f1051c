/** The operations that migrate etcd to TLS. A simulated certificate authority is only a name. */
import { publicEncrypt } from 'node:crypto';
import { memberIdOf } from './etcd.ts';
import type { Operations } from './operation.ts';

export const tlsOperations = {
  async 'share-etcd-ca'(_, node, { PUBLIC_KEY }) {
    node.etcdAuthority ??= `made on ${node.name}`;
    return { sealed: publicEncrypt(atob(PUBLIC_KEY), Buffer.from(node.etcdAuthority)).toString('base64') };
  },
  async 'issue-etcd-certificates'(_, node, { SEALED_CA }) {
    if (!node.versionOf('etcd')) throw new Error('etcd is not running on this node.');
    const authority = String(node.decrypt(SEALED_CA));
    node.etcdAuthority ??= authority;
    if (node.etcdAuthority !== authority)
      throw new Error('ca.crt is not the authority that another control-plane node has.');
    node.etcdCertificatesBy = authority;
    return {};
  },
  async 'update-member'({ etcd }, node, { ENDPOINTS, MEMBER, PEER_URL }) {
    const member = etcd.members.find((each) => memberIdOf(each) === MEMBER);
    const isReachable = ENDPOINTS.split(' ').some((url) => etcd.answersAt(url, node)?.health.health === 'true');
    if (member && isReachable) etcd.listedPlain[PEER_URL.startsWith('http:') ? 'add' : 'delete'](member);
    return {};
  },
} satisfies Partial<Operations>;
