/** What people are shown of a plan. */

import type { Change, Plan } from '../../../core/api/plan.ts';
import { type Component, entriesOf, KUBERNETES } from '../../../core/kubeadm/components.ts';
import { maskedDiff } from '../../../core/kubeadm/diff.ts';
import { isSameConfiguration, withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import { essence } from '../../../core/kubeadm/manifest.ts';
import { KUBEADM_CONFIG } from '../../../core/kubeadm/objects.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { downtimeOf, orderOf, paceOf } from '../../../core/procedures/estimate.ts';
import { isControlPlane, type RecordOf } from '../../../core/run/records.ts';
import { addonImages } from '../facts/addon-images.ts';
import { successionsOf } from '../facts/control-plane-replacements.ts';
import type { Probing } from '../facts/flag-probes.ts';
import { laterSteps } from '../hop-steps.ts';
import type { Work } from '../planned-work.ts';
import { rollbackLimits, uncheckedIn } from './limits.ts';

const change = (method: Change['method'], subject: string, component: string, from: string, to: string): Change => ({
  subject,
  component,
  from,
  to,
  method,
});

/** Each component of each node, with the manifest that the first hop gives it, and the one that the last leaves. */
const componentsOf = ({ controlPlane, later }: Probing) =>
  controlPlane.flatMap(({ name, live: all, next: nexts }) =>
    entriesOf(all).map(([component, live]) => {
      const next = nexts[component];
      return {
        name,
        component,
        live,
        next,
        last: later.findLast((hop) => hop.next[component])?.next[component] ?? next,
      };
    }),
  );

const finalAddons = (probing: Probing) => addonImages(probing, probing.later.at(-1)?.images);

function changesIn(probing: Probing, { nodes }: Work): Change[] {
  const { to, kubeadm, sources, controlPlane, kubelets } = probing;
  const { target } = probing.later.at(-1) ?? probing;
  const [etcdTag, nextEtcdTag] = [kubeadm, target].map(({ etcd }) => etcd.local?.imageTag);
  const hasSettings = !isSameConfiguration(withEtcdTag({ ...kubeadm, kubernetesVersion: to }, nextEtcdTag), target);
  return [
    ...componentsOf(probing).flatMap(({ name, component, live, last }) =>
      last
        ? change(
            probing.replacesControlPlane ? 'replace' : last === live ? 'renew' : 'swap',
            name,
            component,
            tagOf(live.image),
            tagOf(last.image),
          )
        : [],
    ),
    ...[
      change('update', 'cluster', 'kubeadm-config', kubeadm.kubernetesVersion, to),
      change('update', 'cluster', 'kubeadm-config etcd tag', etcdTag ?? 'none', nextEtcdTag ?? 'none'),
      change('update', 'cluster', 'kubeadm-config settings', 'present', hasSettings ? 'changed' : 'present'),
      ...sources.map(({ name, currentAmi = 'none', ami = currentAmi, version, changes }) =>
        change('update', name, 'AMI', currentAmi, version && changes ? `${ami} (version ${version})` : ami),
      ),
    ].filter((each) => each.from !== each.to),
    ...[...controlPlane, ...kubelets].flatMap(({ name, patches }) =>
      patches.map((patch) => change('update', name, 'patch', 'none', patch.name)),
    ),
    ...finalAddons(probing).flatMap(({ addon, from, to: image }) =>
      from === image ? [] : change('update', 'cluster', addon, tagOf(from), tagOf(image)),
    ),
    ...probing.nodes.flatMap(({ name, kubelet, replaced, rolls }) =>
      rolls ? change(replaced ? 'replace' : 'in-place', name, 'kubelet', kubelet, to) : [],
    ),
    ...(successionsOf(probing) ?? []).flatMap(({ pool, old }) =>
      !old || old.dead ? change('replace', old?.name ?? pool, 'node', old ? 'dead' : 'vacant', to) : [],
    ),
    ...nodes.flatMap(({ name, cordoned }) =>
      cordoned ? change('update', name, 'cordon', "an earlier run's", 'none') : [],
    ),
  ];
}

/** In the order of `kubeadm upgrade plan`. */
function versionsIn(probing: Probing): Plan['versions'] {
  const { controlPlane, nodes, foreign, to } = probing;
  const of = (component: Component) =>
    componentsOf(probing)
      .filter((each) => each.component === component)
      .map(({ name, live, last = live }) => ({
        component,
        node: name,
        current: tagOf(live.image),
        target: tagOf(last.image),
      }));
  return [
    ...KUBERNETES.flatMap(of),
    ...finalAddons(probing).map(({ addon, from, to: image }) => ({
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
    ...[...nodes, ...foreign.map((node) => ({ ...node, rolls: false }))].map(({ name, kubelet, rolls }) => ({
      component: 'kubelet',
      node: name,
      current: kubelet,
      target: rolls ? to : kubelet,
    })),
  ];
}

/** The add-ons that move, and kubeadm's RBAC. Its ConfigMap has a diff of its own. */
function objectDiffsIn(probing: Probing) {
  const moves = (group: string) => addonImages(probing).some(({ addon, from, to }) => addon === group && from !== to);
  return (probing.objects?.groups ?? [])
    .filter(({ group }) => group === 'configuration' || moves(group))
    .flatMap(({ outcomes }) => outcomes.filter(({ id }) => id !== KUBEADM_CONFIG))
    .map(({ id, from, to }) => ({
      subject: 'cluster',
      component: id.replace(/^.*?:(.*?):/, '$1/'),
      diff: maskedDiff(essence(from) ?? {}, essence(to) ?? {}),
    }));
}

const diffsIn = (probing: Probing): Plan['diffs'] =>
  [
    ...componentsOf(probing).map(({ name, component, live, next = live }) => ({
      subject: name,
      component,
      diff: maskedDiff(essence(live.pod), essence(next.pod)),
    })),
    ...probing.later.flatMap(({ name, live, next }, index) =>
      entriesOf(live).map(([component, { pod }]) => ({
        subject: `${name} in hop ${index + 2}`,
        component,
        diff: maskedDiff(essence(pod), essence(next[component]?.pod ?? pod)),
      })),
    ),
    ...probing.controlPlane.map(({ name, reissue }) => ({
      subject: name,
      component: 'apiserver.crt',
      diff: [
        ...(reissue?.lost ?? []).map((each) => `-${each}`),
        ...(reissue?.gained ?? []).map((each) => `+${each}`),
      ].join('\n'),
    })),
    ...objectDiffsIn(probing),
    {
      subject: 'cluster',
      component: 'kubeadm-config',
      diff: maskedDiff(essence(probing.kubeadm), essence((probing.later.at(-1) ?? probing).target)),
    },
  ].filter(({ diff }) => diff !== '');

/** `earlier` is the cluster's last run, which sets the pace. */
export function reportOf(
  probing: Probing,
  work: Work,
  policy: string,
  earlier?: { id: string; steps: RecordOf<'step'>[] },
): Omit<Plan, 'findings'> {
  const controlPlane = work.nodes.filter(isControlPlane);
  const pace = paceOf(
    earlier?.steps ?? [],
    controlPlane.some((node) => node.controlPlane.targets.length > 0),
    probing.settings.gates.soakSeconds,
  );
  const routes = [work.steps, ...laterSteps(probing, work)];
  const order = routes.flatMap((steps, index) => orderOf(steps, pace).map((part) => ({ ...part, hop: index + 1 })));
  const changes = changesIn(probing, work);
  const wentFar = earlier?.steps.some(({ step, seconds }) => step.node && seconds !== undefined);
  return {
    hops: probing.hops.map(({ hop }) => describeHop(hop)),
    changes,
    order,
    versions: versionsIn(probing),
    diffs: diffsIn(probing),
    unchecked: uncheckedIn(probing),
    estimate: {
      seconds: order.reduce((sum, { seconds }) => sum + seconds, 0),
      apiDowntimeSeconds: downtimeOf(routes.flat(), controlPlane, pace),
      basis: wentFar ? earlier?.id : undefined,
    },
    rollback: rollbackLimits(probing, work, policy),
    pulled: probing.probes.flatMap(({ pulled, node, program }) => (pulled ? { node, image: program } : [])),
  };
}
