/** A component's process, whether of a static pod or of a DaemonSet's. */
import type { Component } from '../../core/kubeadm/components.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import { minorsBetween, tagOf } from '../../core/policy/version.ts';
import type { StaticPod } from './kubeadm.ts';
import type { Machine } from './machine.ts';
import { objectionTo } from './releases.ts';
import { REGISTRY } from './shape.ts';
import type { World } from './world.ts';

/** The one feature gate that is alpha. */
export const ALPHA_GATE = 'SimulatedAlpha';

export interface Program extends StaticPod {
  flags: Map<string, string>;
  hash: string;
  placedAt: number;
  /** Its last words, if it cannot start. */
  exits?: string;
  /** It runs, and fails its readiness check. */
  isNeverReady?: boolean;
  wasHealthy?: boolean;
}

export const schemeOf = (program: Program | undefined, flag: string) => program?.flags.get(flag)?.split(':')[0];

function whyExit({ shape, etcd }: World, node: Machine, component: Component, { image, flags }: Program) {
  if (component === 'etcd' && minorsBetween(tagOf(image), etcd.clusterVersion) > 0) return 'invalid downgrade';
  if (shape.broken?.includes(image.replace(REGISTRY, node.name))) {
    if (component === 'etcd' && shape.corruptsData) node.hasBadData = true;
    return `${component}: this image exits at start`;
  }
  const [objection] = [...flags].flatMap(
    ([flag, value]) => objectionTo(component, tagOf(image), `--${flag}=${value}`) ?? [],
  );
  if (objection) return objection;
  if (component === 'etcd' && node.hasBadData) return 'failed to open database';
  const certificate = flags.get('cert-file') ?? flags.get('etcd-certfile');
  if (certificate && !node.etcdCertificatesBy) return `open ${certificate}: no such file or directory`;
  const emulatesAlpha = flags.has('emulated-version') && flags.get('feature-gates')?.includes(`${ALPHA_GATE}=true`);
  return emulatesAlpha ? `cannot set feature gate ${ALPHA_GATE} to true at an emulated version` : undefined;
}

export function startProgram(
  world: World,
  node: Machine,
  component: Component,
  { text, image }: StaticPod,
  placedAt: number,
): Program {
  const flags = new Map([...text.matchAll(/--([a-z-]+)=([^\s"]*)/g)].map(([, name = '', value = '']) => [name, value]));
  // As in the lab, a kubelet of another minor hashes the same manifest differently.
  const hash = digestOf(text + node.name + node.kubelet.split('.')[1]).slice(0, 32);
  const program = { text, image, flags, hash, placedAt };
  world.invariants.beforeStart(node, component, program);
  return {
    ...program,
    isNeverReady: world.shape.neverReady?.includes(image.replace(REGISTRY, node.name)),
    exits: whyExit(world, node, component, program),
  };
}
