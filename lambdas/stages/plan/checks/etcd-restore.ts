import { type Finding, finding } from '../../../model/findings.ts';
import type { Probing } from '../probing.ts';
import { restoreImageOf } from '../restoring.ts';

const cannotRestore = (node: string, image = '', program: string, remedy: string) =>
  finding(
    'etcd-cannot-restore',
    node,
    `${image} has no ${program}, so replank could not restore a snapshot while etcd has this image.`,
    `${remedy} The official images have it from 3.6.5-0 on.`,
  );

/** A snapshot can be restored with the image that etcd has, and with each that it gets. */
export function* checkEtcdRestore({ controlPlane, probes }: Probing): Iterable<Finding> {
  for (const node of controlPlane.filter((each) => each.missingRestorer && !restoreImageOf(each)))
    yield cannotRestore(
      node.name,
      node.live.etcd?.image,
      node.missingRestorer,
      'Name a later patch of its minor as "etcdImageTag".',
    );
  for (const { node, program, missingRestorer } of probes)
    if (missingRestorer)
      yield cannotRestore(
        node,
        program,
        missingRestorer,
        'Choose a later patch of Kubernetes, or name another tag under "etcdImageTags".',
      );
}
