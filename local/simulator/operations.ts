import { difference } from 'es-toolkit';
import { Component } from '../../core/kubeadm/components.ts';
import { digestOf, readManifest } from '../../core/kubeadm/manifest.ts';
import { pageOf } from './encryption.ts';
import { memberIdOf } from './etcd.ts';
import { tlsOperations } from './etcd-tls.ts';
import { externalOperations } from './external-etcd.ts';
import { resumeForwarding } from './forwarding.ts';
import { forwardingOperations } from './forwarding-operations.ts';
import { imageOperations } from './images.ts';
import { KUBELET_CONFIGURATION, renderManifests } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { backupOf, hasStoppedPods, isUntouched, oldManifestOf, placeManifest, stopStaticPods } from './manifests.ts';
import { membershipOperations } from './membership.ts';
import { objectOperations } from './object-operations.ts';
import { awaitHealth, componentsIn, type Operations, type Parameters, waitUntil } from './operation.ts';
import { planningOperations } from './planning.ts';
import { rehearse } from './rehearsal.ts';
import { startsOnCgroupV1 } from './releases.ts';
import { snapshotOperations } from './snapshots.ts';
import { temporaryPodOperations } from './temporary-pods.ts';
import type { World } from './world.ts';

function staged(node: Machine, run: string) {
  const config = node.staging.get(run);
  if (!config) throw new Error(`/var/lib/replank/staging/${run} is gone.`);
  return config;
}

function statusOf({ invariants }: World, node: Machine, component: Component) {
  const [pod, program, version] = [node.pods.get(component), node.programOf(component), node.versionOf(component)];
  if (component === 'kube-apiserver') invariants.onStatusRead(node);
  return {
    manifest: pod ? digestOf(pod.text) : '',
    hash: (version && program?.hash) ?? '',
    version: version ?? '',
    healthy: node.isHealthy(component),
    crashing: pod !== undefined && node.isCrashing(component),
    log: program?.exits ?? '',
  };
}

function closeApiServer(world: World, node: Machine, given: Parameters) {
  if (!given.STOP_API_SERVER) return;
  resumeForwarding(world, node, given);
  node.closeApiServer();
}

export const operations: Operations = {
  ...planningOperations,
  rehearse,

  async witness(world, node, { COMPONENTS, WATCH_SECONDS }) {
    const components = componentsIn(COMPONENTS);
    const settled = () => components.every((each) => node.isHealthy(each) || node.isCrashing(each));
    await waitUntil(world, Number(WATCH_SECONDS), settled);
    const withoutVersion = WATCH_SECONDS === '0' && { version: '' };
    return Object.fromEntries(components.map((each) => [each, { ...statusOf(world, node, each), ...withoutVersion }]));
  },
  'etcd-status': async ({ etcd }, node, { ENDPOINTS }) =>
    Object.fromEntries(ENDPOINTS.split(' ').map((url) => [url, etcd.answersAt(url, node)])),
  async clean(_, node, { RUN, REMOVE_BACKUP }) {
    for (const folder of node.snapshots.keys())
      if (REMOVE_BACKUP && folder.endsWith(RUN)) node.snapshots.delete(folder);
    node.staging.delete(RUN);
    return {};
  },
  async 'carry-backups'(_, node, given) {
    for (const component of componentsIn(given.STATIC)) {
      const backup = (node.pods.has(component) ? backupOf : oldManifestOf)(node, given.BACKUP, component);
      const isWanted = componentsIn(given.COMPONENTS).includes(component) || !node.pods.has(component);
      if (backup && isWanted) node.saveBackup(`${given.NEXT_BACKUP}/${component}`, backup);
    }
    return {};
  },
  ...imageOperations,
  ...forwardingOperations,
  ...tlsOperations,
  ...externalOperations,
  ...temporaryPodOperations,
  ...snapshotOperations,
  ...membershipOperations,
  async 'move-leader'({ etcd }, node, { MEMBER }) {
    if (etcd.leader === node) etcd.leader = etcd.up.find((member) => memberIdOf(member) === MEMBER) ?? node;
    return { leader: etcd.leader ? memberIdOf(etcd.leader) : '' };
  },
  async withhold(world, node, given) {
    const leftAlone = componentsIn(given.OPTIONAL).filter(
      (each) => !isUntouched(node, given.BACKUP, each, given.KNOWN),
    );
    const toStop = difference(componentsIn(given.COMPONENTS), leftAlone);
    resumeForwarding(world, node, given);
    await stopStaticPods(world, node, given, toStop);
    return leftAlone.length > 0 ? { leftAlone: leftAlone.join(' ') } : {};
  },
  async swap(world, node, given) {
    const renewed = componentsIn(given.RENEW);
    const wanted = [
      ...renewed.map((each) => [each, node.pods.get(each) ?? backupOf(node, given.BACKUP, each)] as const),
      ...componentsIn(given.UPGRADE).map((each) => [each, renderManifests(staged(node, given.RUN))[each]] as const),
      ...componentsIn(given.RESTORE).map((each) => [each, oldManifestOf(node, given.BACKUP, each)] as const),
    ];
    for (const [component, pod] of wanted) {
      if (!pod || (pod.text === node.pods.get(component)?.text && !renewed.includes(component))) continue;
      await stopStaticPods(world, node, given, [component]);
      await awaitHealth(world, node, given);
      if (given.UPGRADE.includes(component)) node.backups.set(`${given.BACKUP}/upgraded/${component}`, pod);
      if (!given.RESTORE.includes(component)) node.certificatesIssuedAt[component] = world.clock.now();
      placeManifest(node, component, pod);
      const isSelfHosted = node.daemonSetPods.has('kube-apiserver') && !node.pods.has('kube-apiserver');
      if (component === 'etcd' && isSelfHosted) node.stop('kube-apiserver');
    }
    return {};
  },
  async 'restart-kubelet'(world, node, given) {
    await awaitHealth(world, node, given);
    node.restartKubelet();
    if (node.kubeletRuns && !node.node) world.register(node);
    if (!hasStoppedPods(node, given.BACKUP)) node.watchdog = undefined;
    return {};
  },
  'store-patches': async () => ({}),

  ...objectOperations,

  'read-key': async (_, node) => ({ publicKey: node.key.publicKey }),

  'read-answer': async (_, node, { CALLER_KEY, NAME, OFFSET }) => pageOf(node, CALLER_KEY, NAME, Number(OFFSET)),

  async 'read-manifests'(_, node, { COMPONENTS, KNOWN }) {
    const all = [...node.backups.values(), node.pods.get(Component.parse(COMPONENTS))].flatMap((pod) =>
      pod ? [[digestOf(pod.text), pod.text] as const] : [],
    );
    return Object.fromEntries(all.filter(([digest]) => KNOWN.includes(digest)));
  },

  async 'store-merged-manifest'(_, node, { BACKUP, COMPONENTS, MANIFEST }) {
    const [key, text] = [`${BACKUP}/merged/${COMPONENTS}`, Buffer.from(MANIFEST, 'base64').toString()];
    if (text) node.backups.set(key, { text, image: readManifest(text).image });
    else node.backups.delete(key);
    return {};
  },

  async 'upgrade-kubelet'(world, node, given) {
    const [{ clock, shape, apiObjects }, { BACKUP, VERSION }] = [world, given];
    if (!node.kubeletBackups.has(BACKUP)) {
      node.kubeletBackups.set(BACKUP, node.kubelet);
      node.kubeletConfigurationBackups.set(BACKUP, node.kubeletConfiguration);
    }
    await clock.after(3);
    closeApiServer(world, node, given);
    // The simulator has no patches with which to keep a node's hand edits, so those stay unless the ConfigMap has changed.
    const { kubeletConfiguration: wanted } = apiObjects;
    node.configureKubelet(wanted === KUBELET_CONFIGURATION ? node.kubeletConfiguration : wanted);
    node.kubeletRuns &&=
      !shape.broken?.includes(`${node.name}/kubelet:${VERSION}`) &&
      (!shape.cgroupV1 || startsOnCgroupV1(VERSION, node.kubeletConfiguration));
    if (!node.kubeletRuns) throw new Error('The kubelet is not healthy a minute after its restart.');
    node.restartKubelet(VERSION);
    return {};
  },
  async 'restore-kubelet'(world, node, given) {
    const { RUN, BACKUP, EARLIER } = given;
    const folder = EARLIER ? [...node.kubeletBackups.keys()].findLast((each) => each.includes(RUN)) : BACKUP;
    if (!folder) throw new Error("The run did not upgrade this node's kubelet, so it has no older one to go back to.");
    if (node.kubeletBackups.has(folder)) closeApiServer(world, node, given);
    node.configureKubelet(node.kubeletConfigurationBackups.get(folder) ?? node.kubeletConfiguration);
    node.restartKubelet(node.kubeletBackups.get(folder));
    return {};
  },
  async reset(_, node) {
    if (node.isControlPlane) throw new Error('Refused: this node runs etcd, so it is no worker.');
    node.kubeletRuns = false;
    return {};
  },
};
