import { type Finding, finding } from '../../../core/api/findings.ts';
import { valuesOf } from '../../../core/kubeadm/flags.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

const ELSEWHERE = 'Leave the flag as it is, unless the same data is to be found under the new value.';

const REMEDIES = {
  'encryption-provider-config':
    'Go in two steps, overriding this each time: first a file that can read both forms and still writes the old one, and then the new form.',
  'etcd-prefix': ELSEWHERE,
  'etcd-servers-overrides': ELSEWHERE,
};

/**
 * Restoring a manifest does not undo what the API server wrote to etcd meanwhile, so a change of these flags needs an
 * override.
 */
export function* checkStorageFlags({ controlPlane }: ManifestFacts): Iterable<Finding> {
  for (const [flag, remedy] of Object.entries(REMEDIES)) {
    const changes = controlPlane.some(({ live, next }) => {
      const [now, after] = [live, next].map((each) =>
        valuesOf((each['kube-apiserver'] ?? live['kube-apiserver']).allFlags, flag).join(),
      );
      return now !== after;
    });
    if (!changes) continue;
    const message = `--${flag} changes. API servers that differ in it cannot read each other's writes, and a rollback does not make them readable.`;
    yield finding('storage-changes', flag, message, remedy);
  }
}
