export interface Race {
  controlPlanes: number;
  workers?: number;
  balancer?: 'nlb';
  /** How many objects of a kilobyte are put into etcd first. */
  objects?: number;
  /**
   * `control-plane`: every mirror pod is Ready at the target, and kubeadm-config names it. `recovery`: the new API server
   * exits at start, and the old one serves again. `run`: replank's run has succeeded, which kubeadm has no command for.
   */
  finishLine: 'control-plane' | 'recovery' | 'run';
}

/** What stock kubeadm and replank are each given to do on the lab. */
export const RACES: Record<string, Race> = {
  nlb: { controlPlanes: 3, balancer: 'nlb', finishLine: 'control-plane' },
  'control-plane': { controlPlanes: 3, finishLine: 'control-plane' },
  'whole-run': { controlPlanes: 3, workers: 2, balancer: 'nlb', finishLine: 'run' },
  single: { controlPlanes: 1, finishLine: 'control-plane' },
  'single-large': { controlPlanes: 1, objects: 180_000, finishLine: 'control-plane' },
  recovery: { controlPlanes: 3, finishLine: 'recovery' },
};

export const SIDES = ['kubeadm', 'replank'] as const;
export type Side = (typeof SIDES)[number];

export interface Conditions {
  only?: Side;
  /** The seconds that SSM is taken to add to every Run Command. */
  delay: number;
  /** Every processor also has an endless loop to run. */
  busy?: boolean;
}

/** Where each node has the target's binaries, which come before its own on the PATH. */
export const NEW_BINARIES = '/usr/local/bin';

/** A contender that is ready, and has yet to do anything. */
export interface Contender {
  /** Begins the upgrade, and settles when the contender has ended. */
  start(): Promise<unknown>;
  /** Ends it wherever it is, and returns the seconds that it has spent on each thing. */
  stop(): Promise<{ profile: Record<string, number> }>;
}
