import { COMPONENTS, Component } from '../../../model/components.ts';
import { type Finding, finding, some } from '../../../model/findings.ts';
import { readStaticPod } from '../../../model/static-pods.ts';
import { compareVersions } from '../../../model/version.ts';
import type { Examined } from '../examination.ts';
import type { Survey } from '../survey.ts';

/** The first kubelet that refuses a static pod which names an API object. */
const REFUSES_REFERENCES = 'v1.34.0';

/** The kubelet takes the control plane from kubeadm's four files alone, and the target's goes on running the other static pods. */
export function* checkStaticPods({ examined, to }: Examined): Iterable<Finding> {
  for (const { name, isControlPlane, otherStaticPodPath, otherManifests, rolls, kubelet } of examined) {
    if (isControlPlane && otherStaticPodPath)
      yield finding(
        'shape-unsupported',
        name,
        `The kubelet takes its static pods from ${otherStaticPodPath}, and kubeadm writes to /etc/kubernetes/manifests.`,
        "Set the kubelet's staticPodPath to that folder, or make the one a symbolic link to the other.",
      );
    const beginsToRefuse =
      rolls && compareVersions(kubelet, REFUSES_REFERENCES) < 0 && compareVersions(to, REFUSES_REFERENCES) >= 0;
    for (const [file, text] of Object.entries(otherManifests)) {
      const pod = readStaticPod(text);
      if (isControlPlane && pod?.namespace === 'kube-system' && Component.safeParse(pod.name).success)
        yield finding(
          'duplicate-manifest',
          name,
          `${file} defines a control-plane pod too, and the kubelet may prefer it to the upgraded manifest.`,
          'Move it out of that folder.',
        );
      if (beginsToRefuse && pod?.references.length)
        yield finding(
          'static-pod-refused',
          `${name}/${pod.name}`,
          `${file} names an API object, with ${some(pod.references)}. The ${to} kubelet does not run such a static pod.`,
          'Remove that from the manifest. A static pod gets files from a hostPath volume.',
        );
    }
  }
}

/** A worker is replaced only if it runs no part of a control plane. */
export function* checkWorkerRoles({ nodes, mirrorOf }: Survey): Iterable<Finding> {
  for (const { name } of nodes.filter(({ isControlPlane, rolls, replaced }) => !isControlPlane && rolls && replaced)) {
    const running = COMPONENTS.filter((component) => mirrorOf(name, component));
    if (running.length > 0)
      yield finding(
        'shape-unsupported',
        name,
        `The node runs ${some(running)}, but lacks the label node-role.kubernetes.io/control-plane, so it would be replaced as a worker.`,
        'Put the label back, or put the node in a pool that is upgraded in place.',
      );
  }
}
