import type { Hop } from '../policy/hops.ts';
import { KUBERNETES_COMPONENTS } from './components.ts';
import { type ClusterConfiguration, retarget } from './kubeadm-config.ts';
import { withSection } from './reconfiguring.ts';

export const EMULATED_VERSION_FLAG = 'emulated-version';

/** The configuration from which a hop's manifests are rendered. `peers` holds the node's live etcd peer flags. */
export function configurationForHop(configuration: ClusterConfiguration, hop: Hop, peers: Record<string, string>) {
  let changed = hop.etcdTag ? retarget(configuration, hop.renderedBy ?? hop.to, hop.etcdTag) : configuration;
  if (hop.plainPeers) changed = withSection(changed, 'etcd', { extraArgs: peers });
  for (const component of KUBERNETES_COMPONENTS) {
    if (hop.emulates)
      changed = withSection(changed, component, { extraArgs: { [EMULATED_VERSION_FLAG]: hop.emulates } });
  }
  return changed;
}
