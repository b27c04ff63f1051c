/** What people are shown of a plan. */

import { sortBy, sumBy } from 'es-toolkit';
import { type Hook, HookPoint } from '../../../core/api/hooks.ts';
import type { Change, Plan } from '../../../core/api/plan.ts';
import { notRehearsed } from '../../../core/api/plan.ts';
import { type Component, entriesOf, KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { maskedDiff } from '../../../core/kubeadm/diff.ts';
import { isSameConfiguration, withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import { changesKubeletConfigMap } from '../../../core/kubeadm/kubelet-change.ts';
import { normalize } from '../../../core/kubeadm/manifest.ts';
import { KUBEADM_CONFIG } from '../../../core/kubeadm/objects.ts';
import { recognisedAddons } from '../../../core/policy/addon-support.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { downtimeOf, estimatorFor } from '../../../core/procedures/estimate.ts';
import { orderOfWork } from '../../../core/procedures/order-of-work.ts';
import { isControlPlane, type RecordOf } from '../../../core/run/records.ts';
import { addonImages, isGroupUpdated } from '../facts/addon-images.ts';
import { replacementsOf } from '../facts/control-plane-replacements.ts';
import type { PlanFacts } from '../facts/flag-probes.ts';
import { laterSteps, workOnPool } from '../hop-steps.ts';
import type { PlannedWork } from '../planned-work.ts';
import { rollbackLimits, uncheckedIn } from './limits.ts';

const change = (method: Change['method'], subject: string, component: string, from: string, to: string): Change => ({
  subject,
  component,
  from,
  to,
  method,
});

/**
 * Each component of each node, with its manifest now (`live`), after the first hop (`next`) and after the last hop
 * (`last`).
 */
const componentsOf = ({ controlPlane, laterHops }: PlanFacts) =>
  controlPlane.flatMap((node) =>
    entriesOf(node.live).map(([component, live]) => {
      const next = node.next[component];
      const last = laterHops.findLast((hop) => hop.next[component])?.next[component] ?? next;
      return { name: node.name, component, live, next, last };
    }),
  );

const finalAddons = (facts: PlanFacts) => addonImages(facts, facts.laterHops.at(-1)?.images);

function changesIn(facts: PlanFacts, { nodes }: PlannedWork): Change[] {
  const { to, kubeadm, sources, controlPlane, kubelets } = facts;
  const { target } = facts.laterHops.at(-1) ?? facts;
  const [etcdTag, nextEtcdTag] = [kubeadm, target].map(({ etcd }) => etcd.local?.imageTag);
  const { kubernetesVersion } = target;
  const hasSettings = !isSameConfiguration(withEtcdTag({ ...kubeadm, kubernetesVersion }, nextEtcdTag), target);
  const hasKubeletSettings = changesKubeletConfigMap(facts);
  return [
    ...componentsOf(facts).flatMap(({ name, component, live, last }) => {
      const method =
        facts.replacesControlPlane && facts.hop.kind !== 'certificates' ? 'replace' : last === live ? 'renew' : 'swap';
      return last ? change(method, name, component, tagOf(live.image), tagOf(last.image)) : [];
    }),
    ...[
      change('update', 'cluster', 'kubeadm-config', kubeadm.kubernetesVersion, kubernetesVersion),
      change('update', 'cluster', 'kubelet-config settings', 'present', hasKubeletSettings ? 'changed' : 'present'),
      change('update', 'cluster', 'kubeadm-config etcd tag', etcdTag ?? 'none', nextEtcdTag ?? 'none'),
      change('update', 'cluster', 'kubeadm-config settings', 'present', hasSettings ? 'changed' : 'present'),
      ...sources.map(({ name, currentAmi = 'none', ami = currentAmi, version, changes }) =>
        change('update', name, 'AMI', currentAmi, version && changes ? `${ami} (version ${version})` : ami),
      ),
    ].filter((each) => each.from !== each.to),
    ...[...controlPlane, ...kubelets].flatMap(({ name, patches }) =>
      patches.map((patch) => change('update', name, 'patch', 'none', patch.name)),
    ),
    ...finalAddons(facts).flatMap(({ addon, from, to: image }) =>
      from === image ? [] : change('update', 'cluster', addon, tagOf(from), tagOf(image)),
    ),
    ...facts.nodes.flatMap(({ name, kubelet, replaced, needsUpgrade }) =>
      needsUpgrade ? change(replaced ? 'replace' : 'in-place', name, 'kubelet', kubelet, to) : [],
    ),
    ...(replacementsOf(facts) ?? []).flatMap(({ pool, old }) =>
      !old || old.dead ? change('replace', old?.name ?? pool, 'node', old ? 'dead' : 'vacant', to) : [],
    ),
    ...nodes.flatMap(({ name, cordoned }) =>
      cordoned ? change('update', name, 'cordon', "an earlier run's", 'none') : [],
    ),
  ];
}

/** In the order of `kubeadm upgrade plan`. */
function versionsIn(facts: PlanFacts): Plan['versions'] {
  const { controlPlane, nodes, foreign, to } = facts;
  const of = (component: Component) =>
    componentsOf(facts)
      .filter((each) => each.component === component)
      .map(({ name, live, last = live }) => ({
        component,
        node: name,
        current: tagOf(live.image),
        target: tagOf(last.image),
      }));
  const kubeletOf = ({ name, kubelet }: { name: string; kubelet: string }, target: string) => ({
    component: 'kubelet',
    node: name,
    current: kubelet,
    target,
  });
  return [
    ...KUBERNETES_COMPONENTS.flatMap(of),
    ...finalAddons(facts).map(({ addon, from, to: image }) => ({
      component: addon,
      current: tagOf(from),
      target: tagOf(image),
    })),
    ...of('etcd'),
    ...(controlPlane[0]?.externalEtcd ?? []).map(({ url, version = 'unknown' }) => ({
      component: 'etcd (external)',
      node: url,
      current: version,
      target: version,
    })),
    ...nodes.map((node) => kubeletOf(node, node.needsUpgrade ? to : node.kubelet)),
    ...foreign.map((node) => kubeletOf(node, node.kubelet)),
  ];
}

/** The diffs of the upgraded add-ons and of kubeadm's RBAC. diffsIn adds the diff of kubeadm-config. */
function objectDiffsIn(facts: PlanFacts) {
  return (facts.objects?.groups ?? [])
    .filter(({ group }) => isGroupUpdated(facts, group))
    .flatMap(({ outcomes }) => outcomes.filter(({ id }) => id !== KUBEADM_CONFIG))
    .map(({ id, from, to }) => ({
      subject: 'cluster',
      component: id.replace(/^.*?:(.*?):/, '$1/'),
      diff: maskedDiff(normalize(from) ?? {}, normalize(to) ?? {}),
    }));
}

const diffsIn = (facts: PlanFacts): Plan['diffs'] =>
  [
    ...componentsOf(facts).map(({ name, component, live, next = live }) => ({
      subject: name,
      component,
      diff: maskedDiff(normalize(live.pod), normalize(next.pod)),
    })),
    ...facts.laterHops.flatMap(({ name, live, next }, index) =>
      entriesOf(live).map(([component, { pod }]) => ({
        subject: `${name} in hop ${index + 2}`,
        component,
        diff: maskedDiff(normalize(pod), normalize(next[component]?.pod ?? pod)),
      })),
    ),
    ...facts.controlPlane.map(({ name, reissue }) => ({
      subject: name,
      component: 'apiserver.crt',
      diff: [
        ...(reissue?.lost ?? []).map((each) => `-${each}`),
        ...(reissue?.gained ?? []).map((each) => `+${each}`),
      ].join('\n'),
    })),
    ...objectDiffsIn(facts),
    {
      subject: 'cluster',
      component: 'kubeadm-config',
      diff: maskedDiff(normalize(facts.kubeadm), normalize((facts.laterHops.at(-1) ?? facts).target)),
    },
  ].filter(({ diff }) => diff !== '');

export const hooksOf = (hooks: Hook[] = []): Plan['hooks'] =>
  sortBy(hooks, [({ at }) => HookPoint.options.indexOf(at)]).map(({ name, at, pools, lambda, document, timeout }) => ({
    name,
    at: pools ? `${at} in ${pools.join(', ')}` : at,
    calls: lambda ? `the function ${lambda}` : `the document ${document}`,
    timeout,
  }));

/** `earlier` is an earlier run of the cluster, whose timings the estimate uses. */
export function reportOf(
  facts: PlanFacts,
  work: PlannedWork,
  policy: string,
  whyNotRehearsed: string | undefined,
  earlier?: { id: string; steps: RecordOf<'step'>[] },
): Omit<Plan, 'findings' | 'certificates'> {
  const controlPlane = work.nodes.filter(isControlPlane);
  const pace = estimatorFor(earlier?.steps ?? [], controlPlane, facts.settings.gates.soakSeconds);
  const stepsByHop = [work.steps, ...laterSteps(facts, work)];
  const circumstances = {
    workOn: (pool: string) => workOnPool(facts, pool),
    hasAutoScalingGroups: facts.groups.length > 0,
  };
  const order = stepsByHop.flatMap((steps, index) =>
    orderOfWork(steps, pace, circumstances).map((part) => ({ ...part, hop: index + 1 })),
  );
  const hasTimings = earlier?.steps.some(({ step, seconds }) => step.node && seconds !== undefined);
  return {
    hops: facts.hops.map(({ hop }) => describeHop(hop)),
    changes: changesIn(facts, work),
    hooks: hooksOf(facts.settings.hooks),
    order,
    versions: versionsIn(facts),
    addons: recognisedAddons(
      facts.podImages,
      facts.nodes.map(({ runtime }) => runtime),
      facts.to,
    ),
    diffs: diffsIn(facts),
    unchecked: uncheckedIn(facts, whyNotRehearsed),
    rehearsal: notRehearsed(whyNotRehearsed ?? 'The run ended before its rehearsal.'),
    estimate: {
      seconds: sumBy(order, ({ seconds }) => seconds),
      apiDowntimeSeconds: downtimeOf(stepsByHop.flat(), controlPlane, pace),
      basis: hasTimings ? earlier?.id : undefined,
    },
    rollback: rollbackLimits(facts, work, policy),
    pulled: facts.probes.flatMap(({ pulled, node, program }) => (pulled ? { node, image: program } : [])),
  };
}
