/** Manifest backups, stopping static pods, and the watchdog, modelled on the scripts in ssm/scripts/lib. */
import { COMPONENTS, CONTROLLERS, type Component } from '../../core/kubeadm/components.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import type { ClusterState } from './cluster-state.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { schemeOf } from './program.ts';

const WATCHDOG_SECONDS = 120;
const STOP_SECONDS = 6;

export const backupOf = (node: Machine, folder: string, component: Component) =>
  node.backups.get(`${folder}/${component}`);

export const hasStoppedPods = (node: Machine, folder: string) =>
  COMPONENTS.some((component) => backupOf(node, folder, component) && !node.pods.has(component));

/** The manifest to roll back to: the backup, including any hand edit that has been merged into it. */
export const oldManifestOf = (node: Machine, folder: string, component: Component) =>
  node.backups.get(`${folder}/merged/${component}`) ?? backupOf(node, folder, component);

/** Whether the manifest is as replank last saw it or left it. */
export function isUntouched(node: Machine, folder: string, component: Component, known: string) {
  const [live, backup] = [node.pods.get(component), backupOf(node, folder, component)];
  if (!live)
    return (
      node.daemonSetPods.has(component) ||
      (node.lastPlaced.has(component) && node.lastPlaced.get(component) === undefined)
    );
  if (known.includes(digestOf(live.text))) return true;
  return backup ? [backup.text, node.lastPlaced.get(component)].includes(live.text) : known === '';
}

export function placeManifest(node: Machine, component: Component, pod: StaticPod) {
  node.lastPlaced.set(component, pod.text);
  node.place(component, pod);
}

export async function stopStaticPods(
  world: ClusterState,
  node: Machine,
  { RUN, BACKUP, KNOWN }: Record<'RUN' | 'BACKUP' | 'KNOWN', string>,
  components: Component[],
) {
  const edited = components.find((component) => !isUntouched(node, BACKUP, component, KNOWN));
  if (edited)
    throw new Error(`Somebody has changed or removed ${edited}.yaml since replank last saw it, so it was left alone.`);
  const present = components.filter((component) => node.pods.has(component));
  for (const [component, pod] of node.pods) {
    if (!present.includes(component) || backupOf(node, BACKUP, component)) continue;
    node.saveBackup(`${BACKUP}/${component}`, pod);
  }
  node.watchdog = { run: RUN, backup: BACKUP, known: KNOWN, lastHeartbeatAt: world.clock.now() };
  for (const component of present) {
    node.stop(component);
    node.lastPlaced.set(component, undefined);
  }
  if (present.length > 0) await world.clock.after(STOP_SECONDS);
}

/** If replank has gone silent, raises the fence and restores the manifests of the components that are down. */
export function runWatchdog(node: Machine, now: number) {
  const { watchdog } = node;
  if (!watchdog || now - watchdog.lastHeartbeatAt <= WATCHDOG_SECONDS * 1000) return;
  node.watchdog = undefined;
  const restorable = COMPONENTS.filter(
    (each) => backupOf(node, watchdog.backup, each) && isUntouched(node, watchdog.backup, each, watchdog.known),
  );
  const down = restorable.filter((each) => !node.versionOf(each));
  // The old API server cannot reach an etcd member that has moved to TLS, so etcd's manifest is restored too.
  const wasPlain = backupOf(node, watchdog.backup, 'etcd')?.text.includes('listen-client-urls=http:');
  const hasGainedTls = wasPlain && schemeOf(node.pods.get('etcd'), 'listen-client-urls') === 'https';
  if (down[0] === 'kube-apiserver' && hasGainedTls) down.unshift('etcd');
  if (down.length > 0) node.fence++;
  for (const component of down.includes('kube-apiserver') ? new Set([...down, ...CONTROLLERS]) : down) {
    const backup = oldManifestOf(node, watchdog.backup, component);
    if (backup && restorable.includes(component)) placeManifest(node, component, backup);
  }
}
