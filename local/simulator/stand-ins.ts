/** The operations on self-hosted components. A stand-in's manifest is kept where a backup would be, for the guard. */
import * as z from 'zod';
import { Component } from '../../core/kubeadm/components.ts';
import { readManifest } from '../../core/kubeadm/manifest.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { anythingWithheld, backupOf, withhold } from './manifests.ts';
import type { Operations, Parameters } from './operation.ts';
import type { World } from './world.ts';

const Patch = z.array(z.object({ op: z.literal('add'), path: z.string(), value: z.unknown() }));

async function within(seconds: number, { clock }: World, holds: () => boolean) {
  for (let second = 0; second < seconds && !holds(); second++) await clock.after(1);
  return holds();
}

function takeOver(world: World, node: Machine, component: Component, standIn: StaticPod) {
  if (!node.pods.has(component)) {
    node.stop(component);
    node.place(component, standIn);
  }
  return within(120, world, () => node.isHealthy(component));
}

async function makeWay(world: World, node: Machine, given: Parameters, component: Component, standIn: StaticPod) {
  if (node.pods.has(component) && node.isHealthy(component)) {
    node.restartKubelet();
    if (!(await within(120, world, () => node.hosted.has(component))))
      throw new Error(
        `The kubelet has not started the pod of self-hosted-${component} in two minutes. The stand-in stays.`,
      );
  }
  await withhold(world, node, given, [component]);
  await within(240, world, () => {
    if (node.guard) node.guard.heardAt = world.clock.now();
    return node.isHealthy(component) || node.isCrashing(component);
  });
  if (node.isHealthy(component)) return;
  const said = node.hosted.get(component)?.exits ?? '';
  throw new Error(
    (await takeOver(world, node, component, standIn))
      ? `self-hosted-${component} did not become healthy, and its stand-in is back. Its last log lines:\n${said}`
      : `Neither self-hosted-${component} nor its stand-in becomes healthy. The first said:\n${said}`,
  );
}

export const standInOperations = {
  'renew-credentials': async () => ({}),

  async 'raise-stand-in'(world, node, { BACKUP, COMPONENT, POD }) {
    const [component, text] = [Component.parse(COMPONENT), atob(POD)];
    const standIn = { text, image: readManifest(text).image };
    node.keep(`${BACKUP}/${component}`, standIn);
    if (!(await takeOver(world, node, component, standIn)))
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
    const standIn = backupOf(node, given.BACKUP, component);
    if (standIn) await makeWay(world, node, given, component, standIn);
    node.backups.delete(`${given.BACKUP}/${component}`);
    if (!anythingWithheld(node, given.BACKUP)) node.guard = undefined;
    if (component === 'kube-apiserver' && node.isHealthy(component)) node.restartKubelet();
    return {};
  },
} satisfies Partial<Operations>;
