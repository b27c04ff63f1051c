/**
 * The operations on self-hosted components. A temporary static pod ("stand-in" in the operations' names) serves while
 * a DaemonSet is updated. Its manifest is stored as the component's backup, so that the watchdog can restore it.
 */
import * as z from 'zod';
import { Component } from '../../core/kubeadm/components.ts';
import { readManifest } from '../../core/kubeadm/manifest.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { backupOf, hasStoppedPods, stopStaticPods } from './manifests.ts';
import { type Operations, type Parameters, waitUntil } from './operation.ts';
import type { World } from './world.ts';

const Patch = z.array(z.object({ op: z.literal('add'), path: z.string(), value: z.unknown() }));

function takeOver(world: World, node: Machine, component: Component, temporaryPod: StaticPod) {
  if (!node.pods.has(component)) {
    node.stop(component);
    node.place(component, temporaryPod);
  }
  return waitUntil(world, 120, () => node.isHealthy(component));
}

async function handBackToDaemonSet(
  world: World,
  node: Machine,
  given: Parameters,
  component: Component,
  temporaryPod: StaticPod,
) {
  if (node.pods.has(component) && node.isHealthy(component)) {
    node.restartKubelet();
    if (!(await waitUntil(world, 120, () => node.daemonSetPods.has(component))))
      throw new Error(
        `The kubelet has not started the pod of self-hosted-${component} in two minutes. The stand-in stays.`,
      );
  }
  await stopStaticPods(world, node, given, [component]);
  await waitUntil(world, 240, () => {
    if (node.watchdog) node.watchdog.lastHeartbeatAt = world.clock.now();
    return node.isHealthy(component) || node.isCrashing(component);
  });
  if (node.isHealthy(component)) return;
  const log = node.daemonSetPods.get(component)?.exits ?? '';
  throw new Error(
    (await takeOver(world, node, component, temporaryPod))
      ? `self-hosted-${component} did not become healthy, and its stand-in is back. Its last log lines:\n${log}`
      : `Neither self-hosted-${component} nor its stand-in becomes healthy. The first said:\n${log}`,
  );
}

export const temporaryPodOperations = {
  'renew-credentials': async () => ({}),

  async 'raise-stand-in'(world, node, { BACKUP, COMPONENT, POD }) {
    const [component, text] = [Component.parse(COMPONENT), atob(POD)];
    const temporaryPod = { text, image: readManifest(text).image };
    node.saveBackup(`${BACKUP}/${component}`, temporaryPod);
    if (!(await takeOver(world, node, component, temporaryPod)))
      throw new Error(`The stand-in for ${component} is not healthy after two minutes.`);
    if (component === 'kube-apiserver') node.restartKubelet();
    return {};
  },

  async 'patch-daemon-set'({ daemonSets }, node, { COMPONENT, PATCH }) {
    node.requireApiServer();
    const template = Patch.parse(JSON.parse(atob(PATCH))).find(({ path }) => path === '/spec/template');
    daemonSets.get(Component.parse(COMPONENT))?.setTemplate(JSON.stringify(template?.value));
    return {};
  },

  async 'dismiss-stand-in'(world, node, given) {
    const component = Component.parse(given.COMPONENT);
    const temporaryPod = backupOf(node, given.BACKUP, component);
    if (temporaryPod) await handBackToDaemonSet(world, node, given, component, temporaryPod);
    node.backups.delete(`${given.BACKUP}/${component}`);
    if (!hasStoppedPods(node, given.BACKUP)) node.watchdog = undefined;
    if (component === 'kube-apiserver' && node.isHealthy(component)) node.restartKubelet();
    return {};
  },
} satisfies Partial<Operations>;
