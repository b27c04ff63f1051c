import type { Finding } from '../../../core/api/findings.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';
import { checkIpv4 } from './addresses.ts';
import { checkPatchesFromAmis } from './amis.ts';
import { API_CHECKS } from './api-checks.ts';
import { checkApiDowntime } from './api-downtime.ts';
import { checkBalancer, checkForwarding, checkNetworkBalancing, checkShutdownDelay } from './balancer.ts';
import { checkCertificates } from './certificates.ts';
import { checkConfiguration } from './configuration.ts';
import { checkAdminConf, checkControlPlane, checkManifestSizes } from './control-plane.ts';
import { checkControlPlaneReplacements } from './control-plane-replacements.ts';
import { checkDisks } from './disks.ts';
import { checkEtcdMembers } from './etcd-members.ts';
import { checkEtcdAge, checkEtcdPath, checkEtcdPin } from './etcd-path.ts';
import { checkEtcdRestore } from './etcd-restore.ts';
import { checkEtcdSpace } from './etcd-space.ts';
import { checkEtcdTls } from './etcd-tls.ts';
import { checkExternalEtcd } from './external-etcd.ts';
import { checkFileSystems } from './file-systems.ts';
import { checkFlags } from './flags.ts';
import { checkGroups } from './groups.ts';
import { checkHandEdits } from './hand-edits.ts';
import { checkHooks } from './hooks.ts';
import { checkHosts } from './hosts.ts';
import { checkKubeletDrift, checkKubeletSettings } from './kubelet-config.ts';
import { checkBinarySource, checkCgroups, checkKubeletPrograms, checkPackages, checkSeLinux } from './kubelets.ts';
import { checkLaunches } from './launches.ts';
import { checkNodes } from './nodes.ts';
import { checkObjects } from './objects.ts';
import { checkPermission } from './permission.ts';
import { checkPools } from './pools.ts';
import { checkRemovedApis } from './removed-apis.ts';
import { checkEmulation, checkReversible } from './reversible.ts';
import { checkControlPlaneIsFirst, checkKubeletsKeepVersion, checkNamedPools } from './scope.ts';
import { checkSelfHosted } from './self-hosted.ts';
import { checkShape } from './shape.ts';
import { checkReferences, checkStaticPods } from './static-pods.ts';
import { checkStorageFlags } from './storage-flags.ts';
import { checkTerminations } from './terminations.ts';
import { checkHops, checkVersions } from './versions.ts';

/** A run that changes only pools takes no snapshot. */
const unlessOnlyPoolsChange =
  <Facts extends ManifestFacts>(check: (facts: Facts) => Iterable<Finding>) =>
  (facts: Facts) =>
    facts.hop.kind === 'pools' ? [] : check(facts);

/** Every check, under the layer of facts that it needs. */
export const CHECKS = {
  cluster: [
    checkPermission,
    checkNodes,
    ...API_CHECKS,
    checkNamedPools,
    checkKubeletsKeepVersion,
    checkHooks,
    checkPools,
    checkPatchesFromAmis,
    checkGroups,
    checkLaunches,
    checkTerminations,
  ],
  hosts: [
    checkHosts,
    checkStaticPods,
    checkFileSystems,
    checkKubeletPrograms,
    checkPackages,
    checkBinarySource,
    checkSeLinux,
    checkKubeletDrift,
  ],
  controlPlane: [
    checkVersions,
    checkControlPlaneIsFirst,
    checkShape,
    checkReversible,
    checkEtcdTls,
    checkControlPlane,
    checkAdminConf,
    checkManifestSizes,
    checkBalancer,
    checkShutdownDelay,
    checkIpv4,
    checkEtcdMembers,
    checkEtcdSpace,
    checkDisks,
    checkRemovedApis,
  ],
  upgradePath: [checkHops, checkEtcdPin, checkEtcdAge],
  manifests: [
    checkEtcdPath,
    unlessOnlyPoolsChange(checkExternalEtcd),
    checkSelfHosted,
    checkEmulation,
    checkHandEdits,
    checkKubeletSettings,
    checkCgroups,
    checkReferences,
    checkStorageFlags,
    checkControlPlaneReplacements,
    checkCertificates,
    checkApiDowntime,
  ],
  probes: [checkFlags, unlessOnlyPoolsChange(checkEtcdRestore), checkConfiguration],
  all: [checkObjects, checkForwarding, checkNetworkBalancing],
};
