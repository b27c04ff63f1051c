import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { itemsOf } from '../../../core/kubeadm/flags.ts';
import { EMULATED_VERSION_FLAG } from '../../../core/kubeadm/hop-configuration.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { effectiveVersionOf, minorOf } from '../../../core/policy/hops.ts';
import { minorsBetween } from '../../../core/policy/version.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';
import { manifestReference } from '../facts/earlier-attempt.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

const WITHOUT = 'or upgrade without --reversible.';

/** A reversible upgrade goes to the next minor only, and starts from a control plane that is not partly upgraded. */
export function* checkReversible(facts: ControlPlaneFacts): Iterable<Finding> {
  const { intent, cluster, to, kubeadm, controlPlane, isCommitting } = facts;
  if (!intent.reversible || isCommitting) return;
  const from = kubeadm.kubernetesVersion;
  const distance = minorsBetween(from, to);
  if (distance > 1)
    yield finding(
      'not-reversible',
      cluster,
      `${to} is ${distance} minors ahead of ${from}, and only one can be tried at a time.`,
      `Go to ${minorOf(from, 1)}, ${WITHOUT}`,
    );
  else if (distance !== 1)
    yield finding(
      'not-reversible',
      cluster,
      `${to} is not a newer minor for a cluster at ${from}, so there is nothing to emulate.`,
      'Leave --reversible out.',
    );
  for (const { name, live } of distance === 1 ? controlPlane : []) {
    if (minorsBetween(from, effectiveVersionOf(manifestReference(live['kube-apiserver']))) === 0) continue;
    yield finding(
      'not-reversible',
      name,
      `The API server on ${name} does not serve ${minorOf(from)}, which kubeadm-config names.`,
      `Finish the upgrade that was begun, without --reversible.`,
    );
  }
}

function alphaIn({ allFlags }: Manifest, alphaGates: string[]) {
  const switchedOn = (flag: string) =>
    itemsOf(allFlags, flag).flatMap((item) => /^([^=]+?)\s*(=\s*(true|t|1))?$/i.exec(item)?.[1] ?? []);
  return [
    ...switchedOn('feature-gates').filter((gate) => gate === 'AllAlpha' || alphaGates.includes(gate)),
    ...switchedOn('runtime-config').filter((api) => /^api\/(all|alpha)$|\/v\d+alpha/.test(api)),
  ];
}

/** No alpha feature is on during emulation, and emulation ends before a kubelet is upgraded. */
export function* checkEmulation({ controlPlane, hop, laterHops, intent, nodes }: ManifestFacts): Iterable<Finding> {
  for (const { name, rendered, deprecations } of hop.emulates ? controlPlane : []) {
    for (const component of KUBERNETES_COMPONENTS) {
      const alpha = alphaIn(rendered[component], deprecations.alphaGates);
      if (alpha.length === 0) continue;
      const message = `${component} on ${name} has ${listNames(alpha)} switched on, and Kubernetes emulates nothing that is alpha in ${hop.emulates}.`;
      yield finding('not-reversible', `${name}/${component}`, message, `Switch that off first, ${WITHOUT}`);
    }
  }
  const { name = '', rendered } = laterHops.at(-1) ?? controlPlane[0] ?? {};
  const { emulates } = rendered ? manifestReference(rendered['kube-apiserver']) : {};
  if (!emulates || !intent.to || !nodes.some(({ needsUpgrade }) => needsUpgrade)) return;
  if (minorsBetween(`${emulates}.0`, (laterHops.at(-1)?.hop ?? hop).to) > 0) {
    yield finding(
      'emulation-stays',
      name,
      `The API server would go on emulating ${emulates}, and no kubelet may be newer than that.`,
      `Drop --${EMULATED_VERSION_FLAG}, or remove it in the request's configuration.`,
    );
  }
}
