import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { COMPONENTS, Component, entriesOf } from '../../../core/kubeadm/components.ts';
import { temporaryStaticPodFor } from '../../../core/kubeadm/self-hosting.ts';
import { readStaticPod } from '../../../core/kubeadm/static-pods.ts';
import { compareVersions } from '../../../core/policy/version.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';
import type { HostFacts } from '../facts/host-facts.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

/** The first kubelet that refuses a static pod which names an API object. */
const REFUSES_REFERENCES = 'v1.34.0';

/** The kubelet reads the control plane's static pods only from kubeadm's four manifests. */
export function* checkStaticPods({ examined }: HostFacts): Iterable<Finding> {
  for (const { name, otherStaticPodPath, otherManifests } of examined.filter(({ isControlPlane }) => isControlPlane)) {
    if (otherStaticPodPath)
      yield finding(
        'shape-unsupported',
        name,
        `The kubelet takes its static pods from ${otherStaticPodPath}, and kubeadm writes to /etc/kubernetes/manifests.`,
        "Set the kubelet's staticPodPath to that folder, or make one folder a symbolic link to the other.",
      );
    for (const [file, text] of Object.entries(otherManifests)) {
      const pod = readStaticPod(text);
      if (pod?.namespace === 'kube-system' && Component.safeParse(pod.name).success)
        yield finding(
          'duplicate-manifest',
          name,
          `${file} defines a control-plane pod too, and the kubelet may prefer it to the upgraded manifest.`,
          'Move the file out of the static pod folder.',
        );
    }
  }
}

function refused(node: string, what: string, text: string, kubelet: string) {
  const { name, references = [] } = readStaticPod(text) ?? {};
  return references.length === 0
    ? []
    : finding(
        'static-pod-refused',
        `${node}/${name}`,
        `${what} names an API object, with ${listNames(references)}. The ${kubelet} kubelet does not run such a static pod.`,
        'Remove that reference from the pod. A static pod can have its files from a hostPath volume.',
      );
}

/**
 * The target kubelet will run every static pod on the node. A pod that the present kubelet already refuses is not
 * reported.
 */
export function checkReferences({ kubelets, controlPlane, daemonSets, to }: ManifestFacts) {
  if (compareVersions(to, REFUSES_REFERENCES) < 0) return [];
  const others = kubelets
    .filter(({ kubelet, replaced }) => !replaced && compareVersions(kubelet, REFUSES_REFERENCES) < 0)
    .flatMap(({ name, otherManifests }) =>
      Object.entries(otherManifests).flatMap(([file, text]) => refused(name, file, text, to)),
    );
  const own = controlPlane.flatMap(({ name, rendered }) =>
    entriesOf(rendered).flatMap(([component, { pod }]) => {
      const text = JSON.stringify(pod);
      return daemonSets.has(component)
        ? refused(name, `The temporary static pod for ${component}`, temporaryStaticPodFor(text, component, '', ''), to)
        : refused(name, `The manifest of ${component}`, text, to);
    }),
  );
  return [...others, ...own];
}

/** A worker runs no API server, and is replaced only if it runs no part of a control plane at all. */
export function* checkWorkerRoles({ nodes, mirrorOf }: RequestFacts): Iterable<Finding> {
  for (const { name, replaced, isControlPlane, needsUpgrade } of nodes) {
    if (isControlPlane || !needsUpgrade) continue;
    const running = COMPONENTS.filter((component) => mirrorOf(name, component));
    if (running.includes('kube-apiserver') || (replaced && running.length > 0))
      yield finding(
        'shape-unsupported',
        name,
        `The node runs ${listNames(running)}, but lacks the label node-role.kubernetes.io/control-plane, so it would be taken for a worker.`,
        'Put the label back. A node that only hosts an external etcd belongs in a pool that is upgraded in place.',
      );
  }
}
