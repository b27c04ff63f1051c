/** The process of a control-plane component, in a static pod or in a DaemonSet's pod. */
import type { Component } from '../../core/kubeadm/components.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import { minorsBetween, tagOf } from '../../core/policy/version.ts';
import type { StaticPod } from './kubeadm.ts';
import { argumentError } from './releases.ts';
import { REGISTRY, type Shape } from './shape.ts';

/** The simulator's only alpha feature gate. */
export const ALPHA_GATE = 'SimulatedAlpha';

export interface Program extends StaticPod {
  flags: Map<string, string>;
  hash: string;
  placedAt: number;
  /** The error that the process exits with, if it cannot start. */
  exits?: string;
  /** The process runs but fails its readiness check. */
  isNeverReady?: boolean;
  wasHealthy?: boolean;
}

export const schemeOf = (program: Program | undefined, flag: string) => program?.flags.get(flag)?.split(':')[0];

/** What decides whether a process can start: the state of the cluster, and the state of its node. */
type Cluster = { shape: Shape; etcd: { clusterVersion: string } };
type Host = { name: string; kubelet: string; hasBadData: boolean; etcdCertificatesBy?: string };

function whyExit({ shape, etcd }: Cluster, node: Host, component: Component, { image, flags }: Program) {
  if (component === 'etcd' && minorsBetween(tagOf(image), etcd.clusterVersion) > 0) return 'invalid downgrade';
  if (shape.broken?.includes(image.replace(REGISTRY, node.name))) {
    if (component === 'etcd' && shape.corruptsData) node.hasBadData = true;
    return `${component}: this image exits at start`;
  }
  const [rejection] = [...flags].flatMap(
    ([flag, value]) => argumentError(component, tagOf(image), `--${flag}=${value}`) ?? [],
  );
  if (rejection) return rejection;
  if (component === 'etcd' && node.hasBadData) return 'failed to open database';
  const certificate = flags.get('cert-file') ?? flags.get('etcd-certfile');
  if (certificate && !node.etcdCertificatesBy) return `open ${certificate}: no such file or directory`;
  const emulatesAlpha = flags.has('emulated-version') && flags.get('feature-gates')?.includes(`${ALPHA_GATE}=true`);
  return emulatesAlpha ? `cannot set feature gate ${ALPHA_GATE} to true at an emulated version` : undefined;
}

export function startProgram(
  world: Cluster,
  node: Host,
  component: Component,
  { text, image }: StaticPod,
  placedAt: number,
): Program {
  const flags = new Map([...text.matchAll(/--([a-z-]+)=([^\s"]*)/g)].map(([, name = '', value = '']) => [name, value]));
  // As in the lab, a kubelet of another minor hashes the same manifest differently.
  const hash = digestOf(text + node.name + node.kubelet.split('.')[1]).slice(0, 32);
  const program = { text, image, flags, hash, placedAt };
  return {
    ...program,
    isNeverReady: world.shape.neverReady?.includes(image.replace(REGISTRY, node.name)),
    exits: whyExit(world, node, component, program),
  };
}
