import { COMPONENTS } from '../../../model/components.ts';
import { checkSkew } from '../../../model/skew.ts';
import { tagOf } from '../../../model/version.ts';
import type { Inspection } from '../inspection.ts';

export function checkVersions({ request, controlPlane, nodes, addons }: Inspection) {
  const proxy = addons['kube-proxy'];
  return checkSkew(request.to, [
    ...controlPlane.flatMap(({ name, live }) =>
      COMPONENTS.filter((component) => component !== 'etcd').map((component) => ({
        subject: name,
        component,
        version: tagOf(live[component].image),
      })),
    ),
    ...nodes.map(({ name, kubelet }) => ({ subject: name, component: 'kubelet', version: kubelet })),
    ...(proxy ? [{ subject: 'cluster', component: 'kube-proxy', version: tagOf(proxy.image) }] : []),
  ]);
}
