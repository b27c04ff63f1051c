import { isDue, reissueOf } from '../../../core/kubeadm/certificates.ts';
import type { Component, PerComponent } from '../../../core/kubeadm/components.ts';
import { entryOf, KUBERNETES, mapComponents } from '../../../core/kubeadm/components.ts';
import { isPlain, peerFlagsOf, withTls, withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import { duringHop } from '../../../core/kubeadm/hop-configuration.ts';
import type { PatchFile } from '../../../core/kubeadm/keep-edits.ts';
import type { ClusterConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { retarget, withEtcdTag } from '../../../core/kubeadm/kubeadm-config.ts';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { describeSamePod } from '../../../core/kubeadm/manifest.ts';
import { withChange } from '../../../core/kubeadm/reconfiguring.ts';
import type { Hop } from '../../../core/policy/hops.ts';
import { compareVersions, KubernetesVersion, tagOf } from '../../../core/policy/version.ts';
import { ERRORS } from '../../../core/run/errors.ts';
import { onEach, together } from '../../../core/together.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { InspectedNode } from './control-plane-facts.ts';
import { keepManifestEdits, kubeletsOf, manifestEdits } from './hand-edits.ts';
import { renderOn } from './render-on-node.ts';
import type { Course } from './upgrade-path.ts';

type Manifests = PerComponent<Manifest>;

/** By the kubeadm of the node's oldest component. Whatever is at the target already is as the target renders it. */
async function renderCurrent(
  hosts: Hosts,
  course: Course,
  node: InspectedNode,
): Promise<{ current?: Manifests; uncompared?: string }> {
  const [oldest = ''] = KUBERNETES.map((each) => /v1\.\d+\.\d+/.exec(tagOf(node.live[each].image))?.[0] ?? '').sort(
    compareVersions,
  );
  if (!KubernetesVersion.safeParse(oldest).success) return { uncompared: "an image's tag is no Kubernetes version." };
  const configuration = retarget(
    withUsableSans(course.kubeadm),
    oldest,
    tagOf(node.live.etcd?.image ?? '') || undefined,
  );
  return renderOn(hosts, course, node, configuration, { aside: 'current' }).then(
    ({ rendered }) => ({ current: rendered }),
    (error: Error) => {
      if (error.name !== ERRORS.stepFailed) throw error;
      return { uncompared: error.message };
    },
  );
}

/** Like kubeadm, leave alone an etcd that is newer than the target's, and also one that the hop holds back. A hop of etcd's own leaves all else alone. */
function within(hop: Hop, live: Manifests, rendered: Manifests) {
  const isDowngrade = compareVersions(tagOf(rendered.etcd?.image ?? ''), tagOf(live.etcd?.image ?? '')) < 0;
  const isHeld = live.etcd && hop.etcdTag === tagOf(live.etcd.image) && !isPlain(live.etcd);
  return { ...(hop.kind === 'etcd' ? live : rendered), etcd: isDowngrade || isHeld ? live.etcd : rendered.etcd };
}

/** What each component is to be restarted with: a new manifest, or its own where only its certificates change. */
function nextOf(node: InspectedNode, rendered: Manifests, course: Course, hop: Hop) {
  const { kubeadm, intent } = course;
  const {
    live,
    certificates: { credentials, apiServerCertificate: pem },
  } = node;
  const names = hop.kind !== 'etcd' && intent.configuration?.apiServer?.certSANs;
  const reissue = names && pem ? reissueOf(pem, names, kubeadm, node.facts) : undefined;
  const changed = mapComponents(rendered, (manifest, each) =>
    describeSamePod(entryOf(live, each), manifest) ? undefined : manifest,
  );
  const nodeStops =
    Boolean(changed.etcd ?? changed['kube-apiserver'] ?? reissue) ||
    isDue([...credentials.etcd, ...credentials['kube-apiserver']], kubeadm, false);
  // Only a member's own turn corrects the URL at which its peers call it.
  const isMislisted = live.etcd && !isPlain(live.etcd) && node.member?.peerUrls?.[0]?.startsWith('http:');
  // A DaemonSet whose template stays the same restarts nothing.
  const renews = (each: Component) =>
    (each === 'etcd' || !course.isSelfHosted) &&
    (isDue(credentials[each], kubeadm, nodeStops) ||
      (each === 'etcd' ? isMislisted : each === 'kube-apiserver' && reissue));
  return {
    reissue,
    next: mapComponents(live, (manifest, each) => changed[each] ?? (renews(each) ? manifest : undefined)),
  };
}

const configurationOn = ({ name, live }: InspectedNode, configuration: ClusterConfiguration, hop: Hop) =>
  duringHop(configuration, hop, live.etcd ? peerFlagsOf(live.etcd, name) : {});

/** The same configuration at a hop's version, with the etcd tag that goes with it. */
const configurationAt = (configuration: ClusterConfiguration, { stops }: Course, { to }: Hop) =>
  withEtcdTag({ ...configuration, kubernetesVersion: to }, stops.find(({ version }) => version === to)?.storedTag);

/** What the later hops will give one node, so that their trouble is found now too. Each is planned again in its turn. */
async function foresee(
  hosts: Hosts,
  course: Course,
  target: ClusterConfiguration,
  node: InspectedNode & { rendered: Manifests; patches: PatchFile[] },
) {
  const foreseen = [];
  let live = node.rendered;
  for (const { hop, sources } of course.hops.slice(1)) {
    const configuration = configurationAt(target, course, hop);
    const { rendered: all, ...rest } = await renderOn(hosts, course, node, configurationOn(node, configuration, hop), {
      patches: node.patches,
      aside: hop.renderedBy ?? hop.to,
    });
    const [before, rendered] = [live, within(hop, live, all)];
    const next = mapComponents(rendered, (manifest, each) =>
      describeSamePod(entryOf(before, each), manifest) ? undefined : manifest,
    );
    foreseen.push({ ...node, ...rest, hop, sources, target: configuration, live, rendered, next });
    live = rendered;
  }
  return foreseen;
}

/** The course, the edits that were made by hand, and the manifests and images that the first hop's kubeadm has for each node. */
export async function render(hosts: Hosts, course: Course, stamp: string) {
  const {
    intent,
    kubeadm,
    hops: [first],
  } = course;
  if (!first) throw new Error('A course has at least one hop.');
  const { hop, sources } = first;
  const asked = configurationAt(withChange(withTls(withUsableSans(kubeadm)), intent.configuration), course, hop);
  const compared = await onEach(course.controlPlane, async (node) => {
    const [{ current, uncompared }, unkept] = await together([
      renderCurrent(hosts, course, node),
      renderOn(hosts, course, node, configurationOn(node, asked, hop)),
    ]);
    const plain = within(hop, node.live, unkept.rendered);
    return { ...node, plain, uncompared, edited: manifestEdits(course, node.name, node.live, current, plain) };
  });
  const { target, patches } = keepManifestEdits(asked, compared, stamp);
  const controlPlane = await onEach(compared, async (node) => {
    const own = patches[compared.indexOf(node)] ?? [];
    // With nothing kept this is the rendering above, whose answer is stored.
    const final = await renderOn(hosts, course, node, configurationOn(node, target, hop), { patches: own });
    const rendered = within(hop, node.live, final.rendered);
    return { ...node, ...final, rendered, patches: own, ...nextOf(node, rendered, course, hop) };
  });
  return {
    ...course,
    hop,
    hopSources: sources,
    target,
    controlPlane,
    kubelets: kubeletsOf(course, stamp),
    later: controlPlane[0] ? await foresee(hosts, course, target, controlPlane[0]) : [],
  };
}

export type Rendering = Awaited<ReturnType<typeof render>>;
