/** The limits of a plan: where automatic rollback ends, and what could not be checked. */

import { listNames, namesOf } from '../../../core/api/findings.ts';
import { reconfiguresKubelets } from '../../../core/api/scope.ts';
import type { Component } from '../../../core/kubeadm/components.ts';
import { effectiveVersionOf } from '../../../core/policy/hops.ts';
import { minorsBetween, tagOf } from '../../../core/policy/version.ts';
import { manifestReference } from '../facts/earlier-attempt.ts';
import type { PlanFacts } from '../facts/flag-probes.ts';
import { restartsComponents } from '../planned-rehearsal.ts';
import type { PlannedWork } from '../planned-work.ts';

const when = (condition: unknown, text: string) => (condition ? [text] : []);

/** Where automatic rollback ends, in the order in which the run gets there. */
export function rollbackLimits({ controlPlane, hop, hops, intent }: PlanFacts, { steps }: PlannedWork, policy: string) {
  const lastToCross = (component: Component) =>
    steps.findLast(({ kind, components, node }) => {
      const { live, next } = controlPlane.find(({ name }) => name === node?.name) ?? {};
      const [before = '', after = ''] = [live, next].map(
        (each) => each?.[component] && effectiveVersionOf(manifestReference(each[component])),
      );
      const crosses = minorsBetween(before, after) > 0;
      return kind === 'wait-for-hash' && components?.includes(component) && crosses;
    })?.node?.name;
  const [etcd, apiServer] = [lastToCross('etcd'), lastToCross('kube-apiserver')];
  const has = (phase: string) => steps.some((step) => step.phase === phase);
  return [
    ...when(
      hop.kind === 'emulation',
      `Until \`replank commit\`, \`replank rollback\` goes back to ${hop.emulates} in a way that Kubernetes supports, and keeps every write.`,
    ),
    ...when(
      hops.length > 1,
      'A rollback goes no further than where its hop began. The limits below are those of the first hop, and the other hops have the same.',
    ),
    ...when(
      has('control-plane') || has('self-hosted'),
      `A failure in the control plane puts ${policy === 'park' ? 'the current node back, and parks the run' : 'every node back'}.`,
    ),
    ...when(etcd, `Once etcd has started on ${etcd}, it stays on its new minor whatever else goes back.`),
    ...when(
      apiServer,
      `Once the API server on ${apiServer} serves ${hop.to}, only what fails goes back by itself. \`replank rollback\` can still undo the rest.`,
    ),
    ...when(
      has('replacement'),
      'Until the first old control-plane node leaves etcd, a failure removes the new node and puts the configuration back. ' +
        'After that there is no rollback, since the old instance is gone: a failure removes a node that is half joined, and parks the run.',
    ),
    ...when(
      !has('replacement') && (has('cluster') || has('node')),
      reconfiguresKubelets(intent) && policy !== 'park'
        ? 'If a node fails with the new settings, the ConfigMap and every node go back. A drain that fails only parks the run.'
        : `${steps.some(({ kind }) => kind === 'commit') ? 'From "Upload configuration" on, a' : 'A'} failure undoes only its own step or node, and parks the run. \`replank rollback\` can still undo the rest.`,
    ),
    ...when(
      (has('control-plane') || has('self-hosted')) && policy !== 'park',
      'Whenever no API server serves, the control plane goes back by itself, and then what had changed after it.',
    ),
  ];
}

export function uncheckedIn(facts: PlanFacts, whyNotRehearsed?: string) {
  const { probes, nodes, controlPlane, addons, intent, kubelets, laterHops, to, webhooks } = facts;
  const unprobed = probes.filter(({ rejected, unavailable }) => !rejected && !unavailable);
  const withoutMetrics = controlPlane.filter(({ deprecations }) => !deprecations.answered);
  const pools = nodes.flatMap(({ pool = 'the control plane', needsUpgrade, replaced }) =>
    replaced && needsUpgrade ? pool : [],
  );
  return [
    ...when(
      facts.settings.planOnly,
      'Whether instances could be launched and hooks called, since no role of a plan-only deployment may do either.',
    ),
    ...when(
      unprobed.length > 0,
      `The flags of ${listNames(unprobed.map(({ node, component }) => `${node}/${component}`))}: the program could not be run. An image needs containerd's ctr.`,
    ),
    ...when(
      laterHops.length > 0,
      `The later hops on any node but ${laterHops[0]?.name}. Each is planned in full, and rehearsed, before it begins.`,
    ),
    ...when(
      withoutMetrics.length > 0,
      `Calls to removed APIs on ${namesOf(withoutMetrics)}, whose metrics could not be read with admin.conf.`,
    ),
    ...when(
      pools.length > 0,
      `What is on the AMI of ${listNames(pools)}, and whether the old nodes have files that the AMI lacks. The first replacement tests that.`,
    ),
    ...when(
      pools.length > 0,
      "Whether EC2 has capacity and quota for new instances, and whether the KMS key of their volumes admits replank's role. A dry run tries neither.",
    ),
    ...when(
      kubelets.some(({ packaged, replaced, packageRefusal }) => packaged && !replaced && packageRefusal === undefined),
      'Whether the package manager offers the target, on a node where it took too long to say.',
    ),
    ...when(
      kubelets.some(({ replaced }) => !replaced),
      "Whether the commands that a kubelet's systemd unit runs before it, such as ExecStartPre, accept the new kubelet.",
    ),
    ...when(
      pools.length > 0 && minorsBetween('v1.35.0', to) >= 0,
      'Whether the AMI has cgroup v2. On v1, `kubeadm join` needs failCgroupV1: false, and SystemVerification among its ignorePreflightErrors.',
    ),
    ...when(
      intent.to && addons.coredns && !addons.coredns.otherManager,
      'Whether a newer CoreDNS takes a Corefile that has been edited. If not, its rollout stops with the old pods serving, and is undone.',
    ),
    ...when(
      whyNotRehearsed && restartsComponents(facts),
      `Whether the components would start, and read the stored objects, since there was no rehearsal. ${whyNotRehearsed}`,
    ),
    ...when(
      !whyNotRehearsed,
      `What a rehearsal cannot reach: ${webhooks.length > 0 ? 'the admission webhooks, and ' : ''}any aggregated API, OIDC issuer or cloud.`,
    ),
    ...when(
      !whyNotRehearsed &&
        [...controlPlane, ...laterHops].some(
          ({ live, next }) => minorsBetween(tagOf(live.etcd?.image ?? ''), tagOf(next.etcd?.image ?? '')) > 0,
        ),
      "Whether etcd's new minor accepts what is left in its v2 store, which a snapshot does not have.",
    ),
    ...when(
      !whyNotRehearsed && controlPlane.some(({ live }) => live['kube-apiserver'].flags.has('etcd-servers-overrides')),
      'The objects in the other etcd that --etcd-servers-overrides names.',
    ),
    ...when(
      intent.to,
      'Calls to removed APIs from before an API server last started, and manifests or charts that have yet to be applied.',
    ),
    ...when(
      intent.to,
      `Whether operators, and the add-ons that replank has no support range for, work with the target${addons['kube-proxy'] ? ", and kube-proxy's own flags and gates" : ''}.`,
    ),
    ...when(
      nodes.some(({ needsUpgrade }) => needsUpgrade),
      'Whether the other nodes have room for evicted pods.',
    ),
  ];
}
