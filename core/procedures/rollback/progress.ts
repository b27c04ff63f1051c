import type { HookPoint } from '../../api/hooks.ts';
import { effectiveVersionOf } from '../../policy/hops.ts';
import { minorsBetween, sameVersion } from '../../policy/version.ts';
import type { NodeReport } from '../../run/outage.ts';
import type { PoolRollout } from '../../run/pool-rollout.ts';
import { type ControlPlaneNode, isControlPlane, type NodeRecord, type Swap } from '../../run/records.ts';
import type { Step } from '../steps.ts';

/** How far a run has got. This comes from the run's records, since the cluster may not answer. */
export interface RunProgress {
  /** The run has been resumed. */
  resumed?: boolean;
  /** The run halted, and no plan has found the cluster healthy since. */
  halted?: boolean;
  /** The step that was cut short. Absent if the run is between two nodes, or has ended. */
  currentStep?: Step;
  /** The forward steps that were finished, in order, each with its attempt. */
  finished: Step[];
  /** The finished steps, and those at which the run stopped or is now, which may be half done. */
  begun?: Step[];
  nodes: NodeRecord[];
  /** The manifest swaps that have not been undone. */
  swaps: Swap[];
  /** `kind` is the step that upgrades a pool of workers, and is absent for an Auto Scaling group of the control plane. */
  poolRollouts?: (PoolRollout & { kind?: 'replace-pool' | 'upgrade-pool' })[];
  /** The run may have tainted a node, or given a Deployment a second pod. */
  needsCleanup?: boolean;
  /** The points at which the cluster has hooks. */
  hookPoints?: HookPoint[];
  /** The run changes the kubelets' configuration, and no version. */
  reconfiguresKubelets?: boolean;
  /** The pools with a record of the nodes that the run has changed. */
  poolsWithChangedNodes?: string[];
  /** The run had succeeded before its rollback was requested. */
  hadSucceeded?: boolean;
  /** The version at which the previous hop left the cluster. */
  reached?: string;
  /** The run is past its point of no return. */
  isPastNoReturn: boolean;
  /** The run is past that point, and the nodes' backups do not lead back to where the hop began. */
  isIrreversible?: boolean;
  /** What the control-plane nodes report now, if they have been asked. */
  reports?: NodeReport[];
}

export const swapsOn = ({ swaps }: RunProgress, node: NodeRecord) =>
  swaps.filter(({ instanceId }) => instanceId === node.instanceId);

/** The components that a node reports as unhealthy. */
export const downOn = ({ reports = [] }: RunProgress, node: { instanceId: string }) =>
  reports.find(({ instanceId }) => instanceId === node.instanceId)?.down ?? [];

/** The record of the node that a step is about. */
export const nodeOf = ({ nodes }: RunProgress, step?: Step) =>
  nodes.find(({ instanceId }) => instanceId === step?.node?.instanceId);

/** The version that a node's API server behaves as, before and after the hop. */
export function apiServerVersionsOn({ controlPlane }: ControlPlaneNode) {
  const { before, after = before } = controlPlane.manifests['kube-apiserver'];
  return [effectiveVersionOf(before), effectiveVersionOf(after)] as const;
}

/** The version that the API servers had, and the version that the hop gives them, if those differ. */
export function versionChangeOf(nodes: NodeRecord[]) {
  const [from, to] =
    nodes
      .filter(isControlPlane)
      .map(apiServerVersionsOn)
      .find((versions) => !sameVersion(...versions)) ?? [];
  return from && to ? { from, to } : undefined;
}

/** Kubernetes supports no return to a minor once every API server has served on a newer one. */
export function everyApiServerHasServedNewMinor(progress: RunProgress) {
  const changesMinor = (node: ControlPlaneNode) => minorsBetween(...apiServerVersionsOn(node)) > 0;
  const changing = progress.nodes.filter(isControlPlane).filter(changesMinor);
  const hasServed = (node: NodeRecord) =>
    swapsOn(progress, node).some(({ component, hashAfter }) => component === 'kube-apiserver' && hashAfter);
  return changing.length > 0 && changing.every(hasServed);
}
