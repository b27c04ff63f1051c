import { type Finding, finding } from '../../../core/api/findings.ts';
import type { ProbeFacts } from '../facts/flag-probes.ts';
import { restoreImageOf } from '../facts/restore-image.ts';

/** The official etcd images that lack etcdutl. Used when an image could not be probed. */
const WITHOUT_ETCDUTL = /etcd:3\.6\.[0-4]-\d+$/;

const cannotRestore = (node: string, image = '', program: string, remedy: string) =>
  finding(
    'etcd-cannot-restore',
    node,
    `${image} has no ${program}, so replank could not restore a snapshot while etcd has this image.`,
    `${remedy} The official images have ${program} from 3.6.5-0 on.`,
  );

/** A snapshot can be restored with etcd's present image, and with each image that the run gives it. */
export function* checkEtcdRestore({ controlPlane, probes }: ProbeFacts): Iterable<Finding> {
  for (const node of controlPlane.filter((each) => each.missingRestorer && !restoreImageOf(each)))
    yield cannotRestore(
      node.name,
      node.live.etcd?.image,
      node.missingRestorer,
      'Name a later patch of the same etcd minor as "etcdImageTag".',
    );
  for (const { node, program, missingRestorer, rejected } of probes)
    if (missingRestorer || (!rejected && WITHOUT_ETCDUTL.test(program)))
      yield cannotRestore(
        node,
        program,
        missingRestorer || 'etcdutl',
        'Choose a later patch of Kubernetes, or name another tag under "etcdImageTags".',
      );
  for (const { name } of controlPlane.filter(({ live }) => live.etcd?.flags.has('wal-dir')))
    yield finding(
      'etcd-cannot-restore',
      name,
      'etcd has --wal-dir, and replank restores a snapshot only into a data folder that holds the write-ahead log too.',
      "Override this if you would restore a snapshot by hand, with etcdutl's --wal-dir.",
    );
}
