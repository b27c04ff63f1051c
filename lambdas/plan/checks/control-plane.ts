import { type Finding, finding } from '../../../core/api/findings.ts';
import { type Component, componentsIn } from '../../../core/kubeadm/components.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

/**
 * A manifest that is merged with a hand edit is sent to its node encrypted, and must fit in the 64 KB of one SSM
 * command.
 */
export const MOST_MANIFEST_BYTES = 28 * 1024;

export function* checkAdminConf({ controlPlane }: ControlPlaneFacts): Iterable<Finding> {
  for (const { name, isAdminForbidden } of controlPlane)
    if (isAdminForbidden)
      yield finding(
        'admin-conf-forbidden',
        name,
        "/etc/kubernetes/admin.conf lacks the rights of cluster-admin, with which the run updates kubeadm's configuration and the add-ons.",
        'Run `kubectl create clusterrolebinding kubeadm:cluster-admins --clusterrole=cluster-admin --group=kubeadm:cluster-admins`, for example with super-admin.conf.',
      );
}

export function* checkManifestSizes({ controlPlane }: ControlPlaneFacts): Iterable<Finding> {
  for (const { name, manifestBytes } of controlPlane) {
    for (const [component, bytes] of Object.entries(manifestBytes))
      if (bytes > MOST_MANIFEST_BYTES)
        yield finding(
          'manifest-too-large',
          `${name}/${component}`,
          `The manifest of ${component} on ${name} has ${bytes} bytes, and replank's limit is ${MOST_MANIFEST_BYTES}.`,
          'Remove comments from it, or move long values into files that it mounts.',
        );
  }
}

export const unhealthyComponent = (node: string, component: Component) =>
  finding(
    'component-unhealthy',
    `${node}/${component}`,
    `${component} is not running on ${node}, or fails its health check.`,
    `Repair ${component} first.`,
  );

/** Each component is healthy, and has its mirror pod. */
export function* checkControlPlane({ controlPlane, mirrorOf, daemonSets }: ControlPlaneFacts): Iterable<Finding> {
  for (const { name, healthy, live } of controlPlane) {
    for (const component of componentsIn(live)) if (!healthy[component]) yield unhealthyComponent(name, component);
    for (const component of componentsIn(live)) {
      if (daemonSets.has(component) || mirrorOf(name, component)?.image === live[component]?.image) continue;
      yield finding(
        'mirror-pod-stale',
        `${name}/${component}`,
        `${component} has no mirror pod with the image in its manifest.`,
        `Restart the kubelet on ${name}, and check that no admission webhook refuses mirror pods.`,
      );
    }
  }
}
