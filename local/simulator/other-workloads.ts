import type { V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import type { Machine } from './machine.ts';

interface OtherPod {
  machine: Machine;
  object: V1Pod;
  /** When it succeeds, if it ends by itself. */
  endsAt?: number;
  evictedAt?: number;
  goneAt?: number;
}

/** Pods of the namespace default that have no budget and that nothing starts again, and the cluster's storage. */
export class OtherWorkloads {
  readonly pods: OtherPod[] = [];
  readonly volumes: V1PersistentVolume[] = [];
  /** The volumes that stay attached to a node, by the names that its status gives them. */
  readonly attachments = new Map<Machine, string[]>();

  on(machine: Machine, now: number) {
    return this.pods.filter((pod) => pod.machine === machine && machine.running && (pod.goneAt ?? now + 1) > now);
  }

  /** Returns false if there is no such pod. */
  evict(name: string, now: number, stopSeconds: number) {
    const pod = this.pods.find(({ object }) => object.metadata?.name === name);
    if (!pod) return false;
    pod.evictedAt ??= now;
    pod.goneAt ??= now + stopSeconds * 1000;
    return true;
  }
}
