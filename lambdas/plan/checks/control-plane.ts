import { type Finding, finding } from '../../../core/api/findings.ts';
import { componentsIn } from '../../../core/kubeadm/components.ts';
import type { Inspection } from '../facts/control-plane-facts.ts';

/** A manifest that is merged with an edit travels to its node, encrypted, within the 64 KB of one command. */
export const MOST_MANIFEST_BYTES = 28 * 1024;

export function* checkAdminConf({ controlPlane }: Inspection): Iterable<Finding> {
  for (const { name, isAdminForbidden } of controlPlane)
    if (isAdminForbidden)
      yield finding(
        'admin-conf-forbidden',
        name,
        "/etc/kubernetes/admin.conf lacks the rights of cluster-admin, with which the run updates kubeadm's configuration and the add-ons.",
        'Run `kubectl create clusterrolebinding kubeadm:cluster-admins --clusterrole=cluster-admin --group=kubeadm:cluster-admins`, for example with super-admin.conf.',
      );
}

export function* checkManifestSizes({ controlPlane }: Inspection): Iterable<Finding> {
  for (const { name, manifestBytes } of controlPlane) {
    for (const [component, bytes] of Object.entries(manifestBytes))
      if (bytes > MOST_MANIFEST_BYTES)
        yield finding(
          'manifest-too-large',
          `${name}/${component}`,
          `The manifest has ${bytes} bytes, and replank's limit is ${MOST_MANIFEST_BYTES}.`,
          'Remove comments from it, or move long values into files that it mounts.',
        );
  }
}

/** Each component is healthy, and has its mirror pod. */
export function* checkControlPlane({ controlPlane, mirrorOf, daemonSets }: Inspection): Iterable<Finding> {
  for (const { name, healthy, live } of controlPlane) {
    for (const component of componentsIn(live).filter((each) => !healthy[each])) {
      yield finding(
        'component-unhealthy',
        `${name}/${component}`,
        `${component} is not running, or fails its health check.`,
        'Repair it first.',
      );
    }
    for (const component of componentsIn(live).filter(
      (each) => !daemonSets.has(each) && mirrorOf(name, each)?.image !== live[each]?.image,
    )) {
      yield finding(
        'mirror-pod-stale',
        `${name}/${component}`,
        `${component} has no mirror pod with the image in its manifest.`,
        'Restart the kubelet there, and check that no admission webhook refuses mirror pods.',
      );
    }
  }
}
