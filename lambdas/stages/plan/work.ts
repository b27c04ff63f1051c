import type { Group } from '../../instances/groups.ts';
import { CORDONED_BY, CRI_SOCKET } from '../../kubernetes/nodes.ts';
import { ADDONS, type Addon, byComponent, COMPONENTS } from '../../model/components.ts';
import { configFileFor, retarget, withoutAddons } from '../../model/kubeadm-config.ts';
import { digestOf } from '../../model/manifest.ts';
import type { Change } from '../../model/plan.ts';
import { type NodeRecord, type RecordOf, swapKey } from '../../model/records.ts';
import { route } from '../../model/route.ts';
import { compareVersions, sameVersion, tagOf } from '../../model/version.ts';
import { gist, type Inheritance } from './inheritance.ts';
import type { Rendering } from './rendering.ts';
import { targetsFor } from './survey.ts';

/** The add-ons that the cluster has, each with the image that it is to end with. None is ever downgraded. */
function addonImages({ addons, controlPlane }: Rendering) {
  return ADDONS.flatMap((addon) => {
    const from = addons[addon]?.image;
    if (from === undefined) return [];
    // kubeadm lists no image for an add-on that its configuration disables: that one is somebody else's.
    const offered = controlPlane[0]?.images.find((image) => image.includes(`/${addon}:`)) ?? from;
    return [{ addon, from, to: compareVersions(tagOf(offered), tagOf(from)) > 0 ? offered : from }];
  });
}

function controlPlaneRecord(
  rendering: Rendering,
  node: Rendering['controlPlane'][number],
  upgraded: Addon[],
  carried: Inheritance['manifests'],
) {
  const { flags, hostPathOf } = node.live.etcd;
  const pulled = retarget(rendering.target, rendering.request.to, tagOf((node.next.etcd ?? node.live.etcd).image));
  const unused = { dns: !upgraded.includes('coredns'), proxy: !upgraded.includes('kube-proxy') };
  return {
    manifests: byComponent((component) => {
      const next = node.next[component];
      return (
        carried.get(swapKey(node.instance.id, component)) ?? {
          before: gist(node.live[component]),
          after: next && gist(next),
        }
      );
    }),
    etcd: {
      memberId: node.member?.id ?? '',
      name: flags.get('name') ?? node.name,
      url: node.etcdUrl,
      peerUrl: flags.get('initial-advertise-peer-urls')?.split(',')[0] ?? '',
      dataDir: hostPathOf(flags.get('data-dir')) ?? '/var/lib/etcd',
    },
    criSocket: node.facts.criSocket,
    targets:
      rendering.controlPlane.length > 1 ? targetsFor(rendering, node).map(({ state: _, ...target }) => target) : [],
    imagesConfig: configFileFor(node.facts, withoutAddons(pulled, unused)),
  };
}

/**
 * The processes that could terminate an undrained node because of the upgrade. Workers keep their EC2 health checks,
 * which an upgrade does not trip. A control-plane node has an etcd disk to lose, so it keeps none.
 */
function hazardsOf({ name, checksInstancesOnly }: Group, { controlPlane }: Rendering) {
  const keepsHealthChecks = checksInstancesOnly && !controlPlane.some(({ instance }) => instance.group === name);
  return ['AZRebalance', 'InstanceRefresh', ...(keepsHealthChecks ? [] : ['HealthCheck', 'ReplaceUnhealthy'])];
}

/** What is to be done: as changes for people to read, and as records and steps for the stages. */
export function workFor(rendering: Rendering, carried: Inheritance['manifests'], resumed: boolean) {
  const {
    request: { to },
    kubeadm,
    target,
    controlPlane,
    pools,
  } = rendering;
  const addons = addonImages(rendering);
  const upgraded = addons.filter((each) => each.from !== each.to);
  const upgradedNames = upgraded.map(({ addon }) => addon);
  const staleImages = pools.filter(({ ami, currentAmi }) => ami && ami !== currentAmi);
  const configuration = [
    { component: 'kubeadm-config', from: kubeadm.kubernetesVersion, to },
    {
      component: 'kubeadm-config etcd tag',
      from: kubeadm.etcd.local?.imageTag ?? 'none',
      to: target.etcd.local.imageTag ?? 'none',
    },
  ].filter((each) => each.from !== each.to);

  const nodes = rendering.nodes.map(({ name, uid, createdAt, kubelet, pool, instance, annotations }): NodeRecord => {
    const served = controlPlane.find((node) => node.uid === uid);
    const record = {
      name,
      uid,
      createdAt,
      kubelet,
      pool,
      instanceId: instance.id,
      cordoned: CORDONED_BY in annotations,
      criSocket: annotations[CRI_SOCKET],
    };
    return {
      ...record,
      controlPlane: served && controlPlaneRecord(rendering, served, upgradedNames, carried),
    };
  });

  const change = (
    method: Change['method'],
    subject: string,
    component: string,
    from: string,
    next: string,
  ): Change => ({
    ...{ subject, component, from, method },
    to: next,
  });
  const changes = [
    ...controlPlane.flatMap(({ name, live, next }) =>
      COMPONENTS.flatMap((component) => {
        const image = next[component]?.image;
        return image ? change('swap', name, component, tagOf(live[component].image), tagOf(image)) : [];
      }),
    ),
    ...configuration.map((each) => change('update', 'cluster', each.component, each.from, each.to)),
    ...upgraded.map((each) => change('update', 'cluster', each.addon, tagOf(each.from), tagOf(each.to))),
    ...staleImages.map(({ name, currentAmi = 'none', ami = '' }) => change('update', name, 'AMI', currentAmi, ami)),
    ...nodes
      .filter(({ kubelet }) => !sameVersion(kubelet, to))
      .map(({ name, kubelet, pool }) => change(pool ? 'replace' : 'in-place', name, 'kubelet', kubelet, to)),
    ...nodes
      .filter(({ cordoned }) => cordoned)
      .map(({ name }) => change('update', name, 'cordon', "an earlier run's", 'none')),
  ];

  const cluster: RecordOf<'cluster'> = {
    controlPlane: controlPlane.map(({ instance }) => instance.id).sort(),
    certificatesDir: kubeadm.certificatesDir,
    configDigest: digestOf(rendering.configuration ?? ''),
    addons: Object.fromEntries(addons.map((each) => [each.addon, each.to])),
    hazards: Object.fromEntries(rendering.groups.map((group) => [group.name, hazardsOf(group, rendering)])),
  };
  const steps = route({
    ...{ to, nodes, resumed, leader: rendering.etcd.leader ?? '' },
    configurationChanges: configuration.length > 0,
    addons: upgradedNames,
    staleImages: staleImages.map(({ name }) => name),
  });
  return { changes, nodes, cluster, steps };
}
