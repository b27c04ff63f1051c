import { patchesDirectoryOf } from '../../core/kubeadm/kubeadm-config.ts';
import type { NodeRecord } from '../../core/run/records.ts';
import { hopVersionOf, type Run } from '../../core/run/run.ts';
import type { ParametersOf } from '../../ssm/operations.ts';
import type { Api } from '../clients/kubernetes/api.ts';
import { type Node, restoreCriSocket } from '../clients/kubernetes/nodes.ts';
import type { Host } from '../clients/run-command/host.ts';
import type { Hosts } from '../clients/run-command/hosts.ts';
import { decrypt } from '../clients/store/encryption.ts';

type KubeletHost = Host & Pick<NodeRecord, 'uid' | 'criSocket' | 'patchFiles' | 'kubeletConfigDigest'>;

/** The patches describe settings that the node already runs with, so a rollback never removes them. */
export async function storePatches(hosts: Hosts, node: KubeletHost, { settings }: Run) {
  if (node.patchFiles)
    await hosts.run(node, 'store-patches', {
      PATCHES: patchesDirectoryOf(settings),
      PATCH_FILES: await decrypt(node.patchFiles),
    });
}

export async function upgradeKubeletOn(
  hosts: Hosts,
  api: Api,
  node: KubeletHost,
  run: Run,
  stopping: Pick<ParametersOf<'upgrade-kubelet'>, 'STOP_API_SERVER' | 'FORWARDING'> = {},
) {
  // An earlier try may have lost the Node's CRI socket annotation, and then failed to roll back.
  if (!(await hosts.hasSent(node, 'upgrade-kubelet'))) await restoreCriSocket(api, node);
  await storePatches(hosts, node, run);
  await hosts.run(node, 'upgrade-kubelet', {
    SOURCE: run.settings.binaries,
    VERSION: hopVersionOf(run),
    KNOWN: node.kubeletConfigDigest ?? '',
    ...stopping,
    PATCHES: patchesDirectoryOf(run.settings),
  });
}

/** Completes "expected the Node to be Ready at a version, and saw …". */
export const describeReadiness = (node?: Node) =>
  node ? `it ${node.ready ? 'Ready' : 'not Ready'} at ${node.kubelet}` : 'no such Node';
