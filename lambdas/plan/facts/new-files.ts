import { isDeepStrictEqual } from 'node:util';
import { entriesOf } from '../../../core/kubeadm/components.ts';
import { patchesOf } from '../../../core/kubeadm/kubeadm-config.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { onEach } from '../../../core/together.ts';
import { asWords } from '../../../ssm/operations.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { Rendering } from './rendered-manifests.ts';

const READS_A_FILE = /(?<!log-)file$|config$|certificate$|-key$|-authority$/;

/** What the next manifest needs of the node and the live one did not. `path` is absent for a file that is not mounted. */
function needsOf(live: Manifest, next: Manifest) {
  const files = next.allFlags
    .filter(([name, value]) => READS_A_FILE.test(name) && value.startsWith('/'))
    .filter(([name, value]) => live.flags.get(name) !== value || live.hostPathOf(value) !== next.hostPathOf(value))
    .filter(
      ([, value]) =>
        next.hostPathOf(value) || !next.container.volumeMounts.some(({ mountPath }) => value.startsWith(mountPath)),
    )
    .map(([name, value]) => ({ what: `--${name} names ${value}`, path: next.hostPathOf(value) }));
  const volumes = next.pod.spec.volumes
    .filter(
      ({ hostPath }) => !live.pod.spec.volumes.some((each) => isDeepStrictEqual(each.hostPath?.path, hostPath?.path)),
    )
    .flatMap(({ name, hostPath }) =>
      hostPath && !String(hostPath.type).endsWith('OrCreate')
        ? { what: `The volume ${name} is ${hostPath.path}`, path: hostPath.path }
        : [],
    );
  return [...files, ...volumes];
}

/** The files that a changed manifest names, and that its component would not find. */
export async function findMissingFiles(hosts: Hosts, { controlPlane, settings, movesToTls }: Rendering) {
  const byNode = await onEach(controlPlane, async ({ name, host, live, next }) => {
    const needs = entriesOf(live)
      .flatMap(([each, manifest]) =>
        needsOf(manifest, next[each] ?? manifest).map((need) => ({ ...need, subject: `${name}/${each}` })),
      )
      // The run issues these.
      .filter(({ path = '' }) => !(movesToTls && KUBEADMS_OWN.test(path)));
    const paths = needs.flatMap(({ path }) => path ?? []);
    const found =
      paths.length > 0
        ? await hosts.run(host, 'find-files', { WORDS: asWords(paths), PATCHES: patchesOf(settings) })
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

/** kubeadm join writes these itself. */
const KUBEADMS_OWN =
  /\/(ca|sa|apiserver(-kubelet-client|-etcd-client)?|front-proxy-(ca|client)|etcd\/(server|peer))\.(crt|key|pub)$|\/(scheduler|controller-manager)\.conf$/;

/** What a new control-plane node must bring along: every file that a flag names, and every volume that is not made for it. */
export const filesToBring = (manifests: Manifest[]) => [
  ...new Set(
    manifests
      .flatMap(({ allFlags, hostPathOf, pod }) => [
        ...allFlags.flatMap(
          ([name, value]) => (READS_A_FILE.test(name) && value.startsWith('/') && hostPathOf(value)) || [],
        ),
        ...pod.spec.volumes.flatMap(({ hostPath }) =>
          hostPath && !String(hostPath.type).endsWith('OrCreate') ? hostPath.path : [],
        ),
      ])
      .filter((path) => !KUBEADMS_OWN.test(path)),
  ),
];
