import { COMPONENTS } from '../../../model/components.ts';
import { isBootstrapFlag, type Manifest } from '../../../model/manifest.ts';
import { blocker, type Finding } from '../../../model/plan.ts';
import type { Rendering } from '../rendering.ts';

// kubeadm's own: etcd's two experimental flags have other names from 3.6 on, and it mounts whichever of the
// certificate folders exist when it renders.
const KUBEADMS_OWN =
  /^--experimental-(initial-corrupt-check|watch-progress-notify-interval)$|^the mount \/(etc\/(pki.*|ca-certificates)|usr\/(local\/)?share\/ca-certificates)$/;

/** By name only, since a value may be a secret. */
const settingsOf = ({ flags, container }: Manifest) => [
  ...[...flags.keys()].filter((flag) => !isBootstrapFlag(flag)).map((flag) => `--${flag}`),
  ...container.env.map(({ name }) => `the variable ${name}`),
  ...container.volumeMounts.map(({ mountPath }) => `the mount ${mountPath}`),
];

/** The upgrade drops no flag, variable or mount that was added to a manifest by hand. */
export function* checkLostSettings({ controlPlane }: Rendering): Iterable<Finding> {
  for (const { name, live, next } of controlPlane) {
    for (const component of COMPONENTS) {
      const kept = settingsOf(next[component] ?? live[component]);
      const lost = settingsOf(live[component]).filter((each) => !kept.includes(each) && !KUBEADMS_OWN.test(each));
      if (lost.length === 0) continue;
      yield blocker(
        'settings-would-be-lost',
        name,
        `${component} would lose ${lost.join(', ')}, which kubeadm's configuration does not have.`,
        'Add them to the kubeadm-config ConfigMap (extraArgs, extraEnvs, extraVolumes), or remove them from the manifest.',
      );
    }
  }
}
