import { uniq } from 'es-toolkit';
import { onEachNode } from '../../../core/await-all.ts';
import { entriesOf } from '../../../core/kubeadm/components.ts';
import type { Flag } from '../../../core/kubeadm/flags.ts';
import { patchesDirectoryOf } from '../../../core/kubeadm/kubeadm-config.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { encodeList } from '../../../ssm/operations.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

const READS_A_FILE = /(?<!log-)file$|config$|certificate$|-key$|-authority$/;

/** `kubeadm join` writes these files itself. */
const WRITTEN_BY_KUBEADM =
  /\/(ca|sa|apiserver(-kubelet-client|-etcd-client)?|front-proxy-(ca|client)|etcd\/(server|peer))\.(crt|key|pub)$|\/(scheduler|controller-manager)\.conf$/;

const namesFile = ([name, value]: Flag) => READS_A_FILE.test(name) && value.startsWith('/');

/** The hostPath volumes that the kubelet does not create. */
const requiredVolumes = ({ pod }: Manifest) =>
  pod.spec.volumes.flatMap(({ name, hostPath }) =>
    hostPath && !String(hostPath.type).endsWith('OrCreate') ? { name, path: hostPath.path } : [],
  );

/**
 * The files and volumes that the next manifest needs and the live manifest did not. `path` is the path on the node, and
 * is absent for a file that the pod does not mount.
 */
function needsOf(live: Manifest, next: Manifest) {
  const files = next.allFlags
    .filter(namesFile)
    .filter(([name, value]) => live.flags.get(name) !== value || live.hostPathOf(value) !== next.hostPathOf(value))
    .filter(
      ([, value]) =>
        next.hostPathOf(value) || !next.container.volumeMounts.some(({ mountPath }) => value.startsWith(mountPath)),
    )
    .map(([name, value]) => ({ what: `--${name} names ${value}`, path: next.hostPathOf(value) }));
  const volumes = requiredVolumes(next)
    .filter(({ path }) => !live.pod.spec.volumes.some(({ hostPath }) => hostPath?.path === path))
    .map(({ name, path }) => ({ what: `The volume ${name} is ${path}`, path }));
  return [...files, ...volumes];
}

/** The files that a changed manifest names, and that its component would not find. */
export async function findMissingFiles(hosts: Hosts, { controlPlane, settings, movesToTls }: ManifestFacts) {
  const byNode = await onEachNode(controlPlane, async ({ name, host, live, next }) => {
    const needs = entriesOf(live)
      .flatMap(([each, manifest]) =>
        needsOf(manifest, next[each] ?? manifest).map((need) => ({ ...need, subject: `${name}/${each}` })),
      )
      // The TLS migration issues these certificates.
      .filter(({ path = '' }) => !(movesToTls && WRITTEN_BY_KUBEADM.test(path)));
    const paths = needs.flatMap(({ path }) => path ?? []);
    const found =
      paths.length > 0
        ? await hosts.run(host, 'find-files', { WORDS: encodeList(paths), PATCHES: patchesDirectoryOf(settings) })
        : {};
    return needs
      .filter(({ path }) => !path || !found[path])
      .map(({ subject, what, path }) => ({
        subject,
        message: `${what}, ${path ? `and the node has no ${path}` : 'which is in none of its volumes'}.`,
      }));
  });
  return byNode.flat();
}

/**
 * The paths that a new control-plane node must already have: every file that a flag names, and every hostPath that the
 * kubelet does not create.
 */
export function requiredFiles(manifests: Manifest[]) {
  const paths = manifests.flatMap((manifest) => [
    ...manifest.allFlags.filter(namesFile).flatMap(([, value]) => manifest.hostPathOf(value) || []),
    ...requiredVolumes(manifest).map(({ path }) => path),
  ]);
  return uniq(paths).filter((path) => !WRITTEN_BY_KUBEADM.test(path));
}
