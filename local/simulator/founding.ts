import { COMPONENTS, KUBERNETES } from '../../core/kubeadm/components.ts';
import { DaemonSet } from './daemon-sets.ts';
import { configOf, etcdFlags, renderManifests } from './kubeadm.ts';
import type { World } from './world.ts';

/** Gives the first control-plane nodes their components, in the shape that the cluster has. */
export function foundControlPlane(world: World) {
  const { controlPlane, shape, objects, etcd, daemonSets } = world;
  const hosted = shape.selfHosted ? KUBERNETES : [];
  for (const node of controlPlane) {
    const config = configOf(node.name, node.address, objects.configuration);
    if (shape.plainEtcd) {
      config.flags = etcdFlags(config, 'http');
      node.etcdAuthority = node.etcdCertificatesBy = undefined;
      etcd.listedPlain.add(node);
    }
    const manifests = renderManifests(config);
    for (const { image } of Object.values(manifests)) node.pull(image);
    for (const component of COMPONENTS) {
      const isStatic = component === 'etcd' ? !shape.externalEtcd : !shape.selfHosted;
      if (isStatic) node.place(component, manifests[component], 0);
    }
    // Once every node has their images.
    for (const component of node === controlPlane.at(-1) ? hosted : [])
      daemonSets.set(component, new DaemonSet(world, component, manifests[component], node.address));
  }
}
