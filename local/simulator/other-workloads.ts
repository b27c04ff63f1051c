import type { V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import type { Machine } from './machine.ts';

interface OtherPod {
  machine: Machine;
  object: V1Pod;
  /** The time at which the pod succeeds, if it ends by itself. */
  endsAt?: number;
  evictedAt?: number;
  goneAt?: number;
}

/** The cluster's volumes, and pods in the default namespace that have no PodDisruptionBudget and are not recreated. */
export class OtherWorkloads {
  readonly pods: OtherPod[] = [];
  readonly volumes: V1PersistentVolume[] = [];
  /** The volumes that stay attached to each node, named as in the Node's status.volumesAttached. */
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
