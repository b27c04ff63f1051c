import type { Host, Hosts } from '../hosts/hosts.ts';
import type { Api } from '../kubernetes/api.ts';
import { restoreCriSocket } from '../kubernetes/nodes.ts';
import { patchesOf } from '../model/kubeadm-config.ts';
import type { NodeRecord } from '../model/records.ts';
import { hopVersionOf, type Run } from '../model/run.ts';
import { decrypt } from '../store/encryption.ts';

type Patched = Host & Pick<NodeRecord, 'uid' | 'criSocket' | 'patchFiles' | 'kubeletConfigDigest'>;

/** They describe what the node runs with already, so they are never taken back. */
export async function storePatches(hosts: Hosts, node: Patched, { settings }: Run) {
  if (node.patchFiles)
    await hosts.run(node, 'store-patches', {
      PATCHES: patchesOf(settings),
      PATCH_FILES: await decrypt(node.patchFiles),
    });
}

export async function upgradeKubeletOn(hosts: Hosts, api: Api, node: Patched, run: Run) {
  // An earlier try may have lost the annotation, and then have failed to go back.
  if (!(await hosts.hasSent(node, 'upgrade-kubelet'))) await restoreCriSocket(api, node);
  await storePatches(hosts, node, run);
  await hosts.run(node, 'upgrade-kubelet', {
    SOURCE: run.settings.binaries,
    VERSION: hopVersionOf(run),
    KNOWN: node.kubeletConfigDigest ?? '',
    PATCHES: patchesOf(run.settings),
  });
}
