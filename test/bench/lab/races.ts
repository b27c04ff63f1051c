/** What stock kubeadm and replank are each given to do on the lab. */
export const RACES = {
  'control-plane': { controlPlanes: 3, isBroken: false },
  single: { controlPlanes: 1, isBroken: false },
  /** The new API server exits at start. */
  recovery: { controlPlanes: 3, isBroken: true },
};
export type Race = keyof typeof RACES;

export const SIDES = ['kubeadm', 'replank'] as const;
export type Side = (typeof SIDES)[number];

/** What SSM is taken to add to every Run Command. */
export const SSM_DELAY_SECONDS = 1;

/** Where each node has the target's binaries, which come before its own on the PATH. */
export const NEW_BINARIES = '/usr/local/bin';

/** A contender that is ready, and has yet to do anything. */
export interface Contender {
  /** Begins the upgrade, and settles when the contender has ended. */
  start(): Promise<unknown>;
  /** Ends it wherever it is, and returns the seconds that it has spent on each thing. */
  stop(): Promise<Record<string, number>>;
}
