import { asksForChange } from '../../../core/api/scope.ts';
import { awaitAll, onEachNode } from '../../../core/await-all.ts';
import { base64 } from '../../../core/base64.ts';
import { ObjectGroup } from '../../../core/kubeadm/components.ts';
import { withUsableSans } from '../../../core/kubeadm/etcd-tls.ts';
import {
  type ClusterConfiguration,
  configFileFor,
  patchesDirectoryOf,
  retarget,
} from '../../../core/kubeadm/kubeadm-config.ts';
import { kubeletConfigChanges } from '../../../core/kubeadm/kubelet-change.ts';
import { digestOfValue } from '../../../core/kubeadm/manifest.ts';
import {
  asPlanned,
  idOf,
  mergeIntoLive,
  type ObjectChange,
  objectsIn,
  writesFor,
} from '../../../core/kubeadm/objects.ts';
import { compareVersions, KubernetesVersion, tagOf } from '../../../core/policy/version.ts';
import { onStepFailed } from '../../../core/run/errors.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { encryptJson } from '../../clients/store/encryption.ts';
import type { Records } from '../../clients/store/records.ts';
import { readObjects } from '../../cluster/objects.ts';
import { isGroupUpdated } from './addon-images.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

/** The API objects that kubeadm generates: its ConfigMap and RBAC, kube-proxy, and CoreDNS. */
export interface GeneratedObjects {
  /** The versions of the old and the new kubeadm. */
  from: string;
  to: string;
  groups: {
    group: ObjectGroup;
    /** Each object as the old and the new kubeadm generate it. */
    changes: ObjectChange[];
    /** Each live object before and after its change, with the fields that conflict with a hand edit. */
    outcomes: ReturnType<typeof mergeIntoLive>;
    /** Why the new or the old kubeadm printed no objects. */
    error?: string;
    oldError?: string;
    /** The API server's error in a dry run of the change, or empty. */
    refusal: string;
  }[];
}

/** The version of the kubeadm that generated the live objects. It is saved, since an earlier attempt may have upgraded some of them. */
async function oldKubeadmVersion(records: Records, { kubeadm, addons, hop }: ManifestFacts) {
  const earlier = await records.find('generated', 'configuration');
  const versions = [
    kubeadm.kubernetesVersion,
    addons['kube-proxy']?.otherManager ? '' : tagOf(addons['kube-proxy']?.image ?? ''),
    earlier?.to === hop.to ? earlier.from : '',
  ];
  return versions.flatMap((each) => KubernetesVersion.safeParse(each).data ?? []).sort(compareVersions)[0] ?? hop.to;
}

export async function generateObjects(
  records: Records,
  hosts: Hosts,
  facts: ManifestFacts,
): Promise<GeneratedObjects | undefined> {
  const { controlPlane, settings, kubeadm, target, hop } = facts;
  // With no API server healthy the plan is blocked anyway.
  const node = controlPlane.findLast(({ healthy }) => healthy['kube-apiserver']);
  if (!node || hop.kind !== 'version' || !asksForChange(facts.intent)) return undefined;
  const from = await oldKubeadmVersion(records, facts);
  const renderObjects = (configuration: ClusterConfiguration, ASIDE: string) => {
    const parameters = {
      SOURCE: settings.binaries,
      VERSION: configuration.kubernetesVersion,
      CONFIG: configFileFor(node.nodeConfig, configuration),
      PATCHES: patchesDirectoryOf(settings),
      ASIDE,
    };
    return hosts.run(node.host, 'render-objects', parameters, digestOfValue(parameters).slice(0, 12));
  };
  const [old, next] = await awaitAll([
    renderObjects(retarget(withUsableSans(kubeadm), from, undefined), from).catch(
      onStepFailed((error) => ({ configuration: { error }, 'kube-proxy': { error }, coredns: { error } })),
    ),
    renderObjects(target, ''),
  ]);
  const groups = ObjectGroup.options.map((group) => {
    const [was, wanted] = [old[group], next[group]].map((each) => ('output' in each ? objectsIn(each.output) : []));
    // Without the old kubeadm's output, every difference counts as a hand edit, and every missing object as removed.
    const changes = (wanted ?? []).map(
      (to): ObjectChange => ({ from: was?.length ? was.find((each) => idOf(each) === idOf(to)) : to, to }),
    );
    const [oldError, error] = [old[group], next[group]].map((each) => ('error' in each ? each.error : undefined));
    if (group === 'configuration')
      changes.push(...kubeletConfigChanges(facts.kubeletConfiguration, facts.intent.configuration?.kubelet));
    return { group, changes, error, oldError };
  });
  const allChanges = groups.flatMap(({ changes }) => changes);
  const live = await readObjects(hosts, node.host, allChanges);
  const dryRuns = await onEachNode(groups, async (each) => {
    const changes = asPlanned(each.changes, live);
    const outcomes = mergeIntoLive(changes, live);
    const writes = isGroupUpdated(facts, each.group) ? writesFor(outcomes) : '';
    const { refusal } = writes ? await hosts.run(node.host, 'try-objects', { PATCH: base64(writes) }) : { refusal: '' };
    return { ...each, changes, outcomes, refusal };
  });
  return { from, to: hop.to, groups: dryRuns };
}

export async function storeObjects(records: Records, { from, to, groups }: GeneratedObjects) {
  for (const { group, changes } of groups)
    await records.put('generated', group, { from, to, ...(await encryptJson(changes)) });
}
