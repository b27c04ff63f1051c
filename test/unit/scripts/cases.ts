import { createHash } from 'node:crypto';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { seal } from '../../../lambdas/clients/run-command/sealing.ts';
import { OPERATIONS, type Operation } from '../../../ssm/operations.ts';
import * as commands from './commands.ts';
import { BACKUP, type Command, DATA_DIR, inRollback, MANIFESTS, NEXT_BACKUP, RUN, STATE } from './commands.ts';
import { DATABASE, manifest } from './initial-files.ts';
import type { TemporaryNode } from './temporary-node.ts';

export interface Case {
  operation: Operation;
  variant?: string;
  /** Brings a node to the state just before the operation, and returns the operation's command. */
  prepare(node: TemporaryNode): Command;
  /** What some files hold after an undisturbed run, so that a script which does nothing cannot pass. */
  outcome: Record<string, string | RegExp | undefined>;
  rollbackCommands?: Command[];
  /** Files that may still differ after a killed operation has been run again. */
  mayDiffer?: RegExp[];
  /** The error with which a retry may fail if the kill has invalidated the no-writes proof. */
  refusal?: string;
}

const STAGING = `${STATE}/staging/${RUN}`;
const UNPACKED = `${DATA_DIR}/replank-20260101T000000Z-${RUN}`;
const OLD_RUN = `${STATE}/staging/fedcba9876543210`;

const after =
  (...steps: [...Command[], Command]) =>
  (node: TemporaryNode) => {
    node.run(...steps.slice(0, -1));
    return steps.at(-1) as Command;
  };

function withOldRun(node: TemporaryNode) {
  node.write(`${OLD_RUN}/kubeadm.yaml`, '');
  node.age(OLD_RUN, 31 * 86_400);
}

function unpackOwnSnapshot(node: TemporaryNode) {
  const { sha256 } = OPERATIONS.snapshot.result.parse(JSON.parse(node.run(commands.snapshot)));
  node.write(DATABASE, 'later writes\n');
  return commands.unpackSnapshot(sha256);
}

function unpackSnapshotFromS3(node: TemporaryNode) {
  const data = Buffer.from('writes from S3\n');
  const snapshot = Buffer.concat([data, createHash('sha256').update(data).digest()]);
  // Longer than one RSA block, as a presigned URL is.
  const address = `bucket.test/${'folder/'.repeat(4)}${'x'.repeat(200)}`;
  node.write(`/outside/web/${address}`, snapshot);
  const { publicKey } = OPERATIONS['make-key'].result.parse(JSON.parse(node.run(commands.makeKey)));
  const sha256 = createHash('sha256').update(snapshot).digest('base64');
  return commands.unpackSnapshot(sha256, seal(`https://${address}?signature=1`, publicKey));
}

export function readyToRestoreEtcd(node: TemporaryNode) {
  node.run(unpackOwnSnapshot(node), commands.withhold(...COMPONENTS));
  return commands.restoreEtcd;
}

export const CASES: Case[] = [
  {
    operation: 'render',
    prepare: after(commands.render),
    outcome: { [`${STAGING}/manifests/etcd.yaml`]: manifest('etcd', 'new') },
  },
  {
    operation: 'prepull',
    prepare(node) {
      withOldRun(node);
      return commands.prepull('30');
    },
    outcome: { [`${STAGING}/bin/kubelet`]: 'new kubelet\n', [`${OLD_RUN}/kubeadm.yaml`]: undefined },
  },
  {
    operation: 'clean',
    prepare(node) {
      withOldRun(node);
      node.write(`${STAGING}/kubeadm.yaml`, '');
      return commands.clean('30');
    },
    outcome: { [`${STAGING}/kubeadm.yaml`]: undefined, [`${OLD_RUN}/kubeadm.yaml`]: undefined },
  },
  {
    operation: 'withhold',
    prepare: after(commands.withhold('kube-apiserver', 'kube-scheduler')),
    outcome: {
      [`${MANIFESTS}/kube-apiserver.yaml`]: undefined,
      [`${BACKUP}/manifests/kube-apiserver.yaml`]: manifest('kube-apiserver', 'old'),
      [`${BACKUP}/credentials/kube-apiserver/apiserver.key`]: 'original\n',
    },
    rollbackCommands: [
      inRollback(commands.restore('kube-apiserver', 'kube-scheduler')),
      inRollback(commands.restartKubelet),
    ],
  },
  {
    operation: 'swap',
    variant: 'of etcd',
    prepare: after(commands.render, commands.upgrade('etcd')),
    outcome: { [`${MANIFESTS}/etcd.yaml`]: manifest('etcd', 'new'), [`${commands.PKI}/etcd/server.key`]: 'renewed\n' },
    rollbackCommands: [inRollback(commands.restore('etcd')), inRollback(commands.restartKubelet)],
  },
  {
    operation: 'swap',
    variant: "of the API server's certificates alone",
    prepare: after(commands.render, commands.renew('kube-apiserver')),
    outcome: {
      [`${MANIFESTS}/kube-apiserver.yaml`]: manifest('kube-apiserver', 'old'),
      [`${commands.PKI}/apiserver.crt`]: 'reissued\n',
      '/etc/kubernetes/admin.conf': 'renewed\n',
      // The front proxy's CA has no key on this node.
      [`${commands.PKI}/front-proxy-client.crt`]: 'original\n',
    },
    rollbackCommands: [
      inRollback(commands.withhold('kube-apiserver')),
      inRollback(commands.restore('kube-apiserver')),
      inRollback(commands.restartKubelet),
    ],
  },
  {
    operation: 'repoint',
    prepare(node) {
      node.write('/etc/hosts', '127.0.0.1 localhost\n10.0.0.1\tcp1 api.test # the API\n10.0.0.10 api.test.other\n');
      return commands.repoint;
    },
    outcome: { '/etc/hosts': '127.0.0.1 localhost\n10.0.0.1 cp1\n10.0.0.2 api.test\n10.0.0.10 api.test.other\n' },
  },
  {
    operation: 'store-patches',
    prepare: after(commands.storePatches),
    outcome: { [`${commands.PATCHES}/${commands.PATCH}`]: '[]\n' },
  },
  {
    operation: 'restart-kubelet',
    prepare: after(commands.render, commands.upgrade('kube-scheduler'), commands.restartKubelet),
    outcome: { '/etc/systemd/system/timers.target.wants/replank-guard.timer': undefined },
  },
  {
    operation: 'carry-backups',
    prepare: after(commands.withhold('etcd'), commands.carryBackups()),
    outcome: {
      [`${NEXT_BACKUP}/manifests/etcd.yaml`]: manifest('etcd', 'old'),
      [`${NEXT_BACKUP}/credentials/etcd/server.key`]: 'original\n',
    },
  },
  {
    operation: 'upgrade-kubelet',
    prepare: after(commands.prepull(), commands.upgradeKubelet),
    outcome: { '/run/running-kubelet': 'new kubelet\nnew\n', [`${BACKUP}/kubelet/kubelet`]: 'old kubelet\n' },
    rollbackCommands: [inRollback(commands.restoreKubelet)],
  },
  {
    operation: 'restore-kubelet',
    prepare: after(commands.upgradeKubelet, commands.restoreKubelet),
    outcome: { '/run/running-kubelet': 'old kubelet\nold\n', '/var/lib/kubelet/instance-config.yaml': undefined },
  },
  {
    operation: 'commit',
    prepare: after(
      commands.prepull(),
      commands.commit('coredns', 'patch kube-system:deployment:coredns new', 'delete kube-system:configmap:coredns'),
    ),
    outcome: {
      '/outside/objects/kube-system:deployment:coredns': /data: new/,
      '/outside/objects/kube-system:configmap:coredns': undefined,
      '/outside/objects/kube-system:daemonset:kube-proxy': /data: old/,
      [`${BACKUP}/objects/coredns/kube-system:deployment:coredns.yaml`]: /data: old/,
    },
  },
  {
    operation: 'store-merged-manifest',
    prepare: after(commands.withhold('kube-scheduler'), commands.storeMerged('kube-scheduler', 'merged\n')),
    outcome: { [`${BACKUP}/merged/kube-scheduler.yaml`]: 'merged\n' },
  },
  {
    operation: 'snapshot',
    prepare: after(commands.snapshot),
    outcome: { [`${BACKUP}/etcd.db`]: /^first writes\n/, [`${DATA_DIR}/replank-etcd.db`]: undefined },
  },
  {
    operation: 'snapshot-member',
    prepare: after(commands.withhold('kube-apiserver'), commands.snapshotMember),
    outcome: { [`${BACKUP}/etcd-final.db`]: /^first writes\n/ },
  },
  {
    operation: 'recover-member',
    prepare(node) {
      node.run(commands.render, commands.withhold('kube-apiserver'), commands.snapshotMember, commands.upgrade('etcd'));
      node.write(DATABASE, 'in the new format\n');
      node.run(commands.restore('etcd'));
      return commands.recoverMember;
    },
    outcome: {
      [DATABASE]: 'first writes\n',
      [`${UNPACKED}/replaced/snap/db`]: 'in the new format\n',
      [`${MANIFESTS}/etcd.yaml`]: manifest('etcd', 'old'),
      [`${MANIFESTS}/replank-unpack.yaml`]: undefined,
    },
    // Once the data has been moved, nothing reads the proof.
    mayDiffer: [/\/(\.replank-)?proof$/],
    refusal: 'cannot prove that no API server has run',
  },
  {
    operation: 'unpack-snapshot',
    variant: "from the node's own copy",
    prepare: unpackOwnSnapshot,
    outcome: { [`${UNPACKED}/member/snap/db`]: 'first writes\n', [DATABASE]: 'later writes\n' },
  },
  {
    operation: 'unpack-snapshot',
    variant: 'from S3',
    prepare: unpackSnapshotFromS3,
    outcome: { [`${UNPACKED}/member/snap/db`]: 'writes from S3\n', [DATABASE]: 'first writes\n' },
    // A second try that finds the first try's download answers that it downloaded nothing.
    mayDiffer: [/^\/var\/lib\/replank\/results\//],
  },
  {
    operation: 'restore-etcd',
    prepare: readyToRestoreEtcd,
    outcome: {
      [DATABASE]: 'first writes\n',
      [`${UNPACKED}/replaced/snap/db`]: 'later writes\n',
      [`${MANIFESTS}/etcd.yaml`]: manifest('etcd', 'old'),
    },
  },
];
