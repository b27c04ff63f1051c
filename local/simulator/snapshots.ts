/** The operations that take and restore etcd snapshots. A snapshot is a count of writes, padded to a typical size. */

import { createHash, generateKeyPairSync } from 'node:crypto';
import { CONTROLLERS } from '../../core/kubeadm/components.ts';
import { tagOf } from '../../core/policy/version.ts';
import { DATABASE_BYTES } from './etcd.ts';
import type { Machine } from './machine.ts';
import { backupOf, placeManifest, stopStaticPods } from './manifests.ts';
import type { Operations, Parameters } from './operation.ts';
import { missingRestorerOf } from './releases.ts';
import type { World } from './world.ts';

const fileOf = (writes = 0) => Buffer.from(String(writes).padEnd(DATABASE_BYTES));
const checksumOf = (file: Buffer) => createHash('sha256').update(file).digest('base64');

async function transfer({ clock }: World, url: string, request?: RequestInit) {
  const fetched = fetch(url, request).then(async (answer) => ({
    answer,
    body: Buffer.from(await answer.arrayBuffer()),
  }));
  const { answer, body } = await clock.pausedFor(fetched);
  if (!answer.ok) throw new Error(`curl failed: the requested URL returned error ${answer.status}`);
  return body;
}

function requireRestorer(node: Machine, { BACKUP, RESTORE_IMAGE }: Parameters) {
  const image = RESTORE_IMAGE || ((node.pods.get('etcd') ?? backupOf(node, BACKUP, 'etcd'))?.image ?? '');
  if (missingRestorerOf(tagOf(image))) throw new Error(`The snapshot was not unpacked: ${image} has no etcdutl.`);
}

async function restartEtcdWith(writes: number, world: World, node: Machine, given: Parameters) {
  await stopStaticPods(world, node, given, ['etcd']);
  node.hasBadData = false;
  world.etcd.writes = writes;
  const manifest = backupOf(node, given.BACKUP, 'etcd');
  if (manifest) placeManifest(node, 'etcd', manifest);
  return {};
}

export const snapshotOperations = {
  async snapshot({ etcd, apiObjects }, node, { BACKUP }) {
    apiObjects.saveSnapshot(etcd.writes);
    if (!node.snapshots.has(BACKUP)) node.snapshots.set(BACKUP, etcd.writes);
    return { path: `${BACKUP}/etcd.db`, bytes: DATABASE_BYTES, sha256: checksumOf(fileOf(node.snapshots.get(BACKUP))) };
  },
  async 'upload-snapshot'(world, node, { BACKUP, URL, SHA256 }) {
    const headers = { 'x-amz-checksum-sha256': SHA256 };
    await transfer(world, URL, { method: 'PUT', body: fileOf(node.snapshots.get(BACKUP)), headers });
    return {};
  },
  async 'snapshot-member'({ etcd }, node, { BACKUP }) {
    if (node.pods.has('kube-apiserver'))
      throw new Error('The API server is back, so a snapshot would not have every write.');
    node.finalSnapshot = { backup: BACKUP, writes: etcd.writes };
    return {};
  },
  async 'recover-member'(world, node, given) {
    if (node.finalSnapshot?.backup !== given.BACKUP) {
      throw new Error(
        'etcd does not start on its data, and the node cannot prove that no API server has run since its last snapshot.',
      );
    }
    requireRestorer(node, given);
    return restartEtcdWith(node.finalSnapshot.writes, world, node, given);
  },
  async 'make-key'(_, node) {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    node.sealingKey = privateKey;
    return { publicKey: String(publicKey.export({ type: 'spki', format: 'pem' })) };
  },
  async 'unpack-snapshot'(world, node, given) {
    const { BACKUP, SEALED_URL, SHA256 } = given;
    requireRestorer(node, given);
    const own = [...node.snapshots.values()].map(fileOf).find((file) => checksumOf(file) === SHA256);
    const blocks = SEALED_URL.split(' ').map((block) => node.decrypt(block));
    const file = own ?? (await transfer(world, String(Buffer.concat(blocks))));
    if (checksumOf(file) !== SHA256) throw new Error('What came from S3 is not the snapshot that the run took.');
    node.unpacked.set(BACKUP, Number(String(file)));
    return { downloaded: !own };
  },
  async 'restore-etcd'(world, node, given) {
    await stopStaticPods(world, node, given, ['kube-apiserver', ...CONTROLLERS]);
    const writes = node.unpacked.get(given.BACKUP);
    if (writes === undefined) throw new Error('There is no data to start etcd on.');
    world.apiObjects.restoreSnapshot(writes);
    return restartEtcdWith(writes, world, node, given);
  },
} satisfies Partial<Operations>;
