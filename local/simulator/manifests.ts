import { digestOf } from '../../core/kubeadm/manifest.ts';
import type { Parameters } from './operation.ts';
/** Backups, withholding and the guard, as the scripts in ssm/scripts/lib do them. */

import { COMPONENTS, CONTROLLERS, type Component } from '../../core/kubeadm/components.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { schemeOf } from './program.ts';
import type { World } from './world.ts';

const PATIENCE_SECONDS = 120;
const STOP_SECONDS = 6;

export const backupOf = (node: Machine, folder: string, component: Component) =>
  node.backups.get(`${folder}/${component}`);

export const anythingWithheld = (node: Machine, folder: string) =>
  COMPONENTS.some((component) => backupOf(node, folder, component) && !node.pods.has(component));

/** A backup, with any edit that has been merged in. */
export const oldManifestOf = (node: Machine, folder: string, component: Component) =>
  node.backups.get(`${folder}/merged/${component}`) ?? backupOf(node, folder, component);

/** Whether the manifest is as replank last saw it or left it. */
export function isUntouched(node: Machine, folder: string, component: Component, known: string) {
  const [live, backup] = [node.pods.get(component), backupOf(node, folder, component)];
  if (!live) return node.hosted.has(component) || (node.left.has(component) && node.left.get(component) === undefined);
  if (known.includes(digestOf(live.text))) return true;
  return backup ? [backup.text, node.left.get(component)].includes(live.text) : known === '';
}

export function placeManifest(node: Machine, component: Component, pod: StaticPod) {
  node.left.set(component, pod.text);
  node.place(component, pod);
}

export async function withhold(
  world: World,
  node: Machine,
  { RUN, BACKUP, KNOWN }: Parameters,
  components: Component[],
) {
  const edited = components.find((component) => !isUntouched(node, BACKUP, component, KNOWN));
  if (edited)
    throw new Error(`Somebody has changed or removed ${edited}.yaml since replank last saw it, so it was left alone.`);
  const present = components.filter((component) => node.pods.has(component));
  for (const [component, pod] of node.pods) {
    if (!present.includes(component) || backupOf(node, BACKUP, component)) continue;
    node.keep(`${BACKUP}/${component}`, pod);
  }
  node.guard = { run: RUN, backup: BACKUP, known: KNOWN, heardAt: world.clock.now() };
  for (const component of present) {
    node.stop(component);
    node.left.set(component, undefined);
  }
  if (present.length > 0) await world.clock.after(STOP_SECONDS);
}

export function watchOver(node: Machine, now: number) {
  const { guard } = node;
  if (!guard || now - guard.heardAt <= PATIENCE_SECONDS * 1000) return;
  node.guard = undefined;
  const restorable = COMPONENTS.filter(
    (each) => backupOf(node, guard.backup, each) && isUntouched(node, guard.backup, each, guard.known),
  );
  const down = restorable.filter((each) => !node.versionOf(each));
  // The old API server could not talk to a member that has moved to TLS.
  const wasPlain = backupOf(node, guard.backup, 'etcd')?.text.includes('listen-client-urls=http:');
  const hasGainedTls = wasPlain && schemeOf(node.pods.get('etcd'), 'listen-client-urls') === 'https';
  if (down[0] === 'kube-apiserver' && hasGainedTls) down.unshift('etcd');
  if (down.length > 0) node.fence++;
  for (const component of down.includes('kube-apiserver') ? new Set([...down, ...CONTROLLERS]) : down) {
    const backup = oldManifestOf(node, guard.backup, component);
    if (backup && restorable.includes(component)) placeManifest(node, component, backup);
  }
}
