import { checkAddons } from './addons.ts';
import { checkIpv4 } from './addresses.ts';
import { checkBalancer, checkNetworkBalancing, checkShutdownDelay } from './balancer.ts';
import { checkCertificates } from './certificates.ts';
import { checkConfiguration } from './configuration.ts';
import { checkAdminConf, checkControlPlane, checkManifestSizes } from './control-plane.ts';
import { checkSuccessions } from './control-plane-replacements.ts';
import { checkDisks } from './disks.ts';
import { checkDrains } from './drains.ts';
import { checkEtcdMembers } from './etcd-members.ts';
import { checkEtcdAge, checkEtcdPath, checkEtcdPin } from './etcd-path.ts';
import { checkEtcdRestore } from './etcd-restore.ts';
import { checkEtcdSpace } from './etcd-space.ts';
import { checkEtcdTls } from './etcd-tls.ts';
import { checkExtensions } from './extensions.ts';
import { checkExternalEtcd } from './external-etcd.ts';
import { checkFileSystems } from './file-systems.ts';
import { checkFlags } from './flags.ts';
import { checkForeignNodes } from './foreign-nodes.ts';
import { checkGates } from './gates.ts';
import { checkGroups } from './groups.ts';
import { checkHandEdits } from './hand-edits.ts';
import { checkHosts } from './hosts.ts';
import { checkKubeletConfig, checkKubeletDrift } from './kubelet-config.ts';
import {
  checkCgroups,
  checkCriO,
  checkKubeletPrograms,
  checkPackages,
  checkRuntimeKinds,
  checkRuntimes,
  checkSeLinux,
  checkSource,
} from './kubelets.ts';
import { checkLaunches } from './launches.ts';
import { checkNodes } from './nodes.ts';
import { checkObjects } from './objects.ts';
import { checkPermission } from './permission.ts';
import { checkPools } from './pools.ts';
import { checkRemovedApis } from './removed-apis.ts';
import { checkEmulation, checkReversible } from './reversible.ts';
import { checkSelfHosted } from './self-hosted.ts';
import { checkShape } from './shape.ts';
import { checkSideEffects } from './side-effects.ts';
import { checkReferences, checkStaticPods, checkWorkerRoles } from './static-pods.ts';
import { checkStorage } from './storage.ts';
import { checkPinnedPods, checkTerminations } from './terminations.ts';
import { checkHops, checkVersions } from './versions.ts';

/** Every check, by how much must be known before it can run. */
export const CHECKS = {
  survey: [
    checkPermission,
    checkNodes,
    checkForeignNodes,
    checkWorkerRoles,
    checkRuntimeKinds,
    checkCriO,
    checkRuntimes,
    checkAddons,
    checkKubeletConfig,
    checkPools,
    checkGroups,
    checkLaunches,
    checkGates,
    checkDrains,
    checkTerminations,
    checkPinnedPods,
    checkExtensions,
  ],
  examination: [
    checkHosts,
    checkStaticPods,
    checkFileSystems,
    checkKubeletPrograms,
    checkPackages,
    checkSource,
    checkSeLinux,
    checkKubeletDrift,
  ],
  inspection: [
    checkVersions,
    checkShape,
    checkReversible,
    checkEtcdTls,
    checkControlPlane,
    checkAdminConf,
    checkManifestSizes,
    checkBalancer,
    checkShutdownDelay,
    checkNetworkBalancing,
    checkIpv4,
    checkEtcdMembers,
    checkEtcdSpace,
    checkDisks,
    checkRemovedApis,
  ],
  course: [checkHops, checkEtcdPin, checkEtcdAge],
  rendering: [
    checkEtcdPath,
    checkExternalEtcd,
    checkSelfHosted,
    checkEmulation,
    checkHandEdits,
    checkCgroups,
    checkReferences,
    checkStorage,
    checkSuccessions,
    checkCertificates,
    checkSideEffects,
  ],
  probing: [checkFlags, checkEtcdRestore, checkConfiguration, checkObjects],
};
