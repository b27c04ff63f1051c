/** What the control-plane nodes report of their components, and when that amounts to an API outage. */

import { listNames } from '../api/findings.ts';
import { secondsSince } from '../duration.ts';
import { CONTROLLERS, type Component } from '../kubeadm/components.ts';
import { swapsManifests } from '../procedures/phases.ts';
import { type Run, secondsWithoutProgress } from './run.ts';

export interface NodeReport {
  instanceId: string;
  name: string;
  /** A `silent` node runs, and Run Command does not reach it. The instance of a `gone` node has been terminated. */
  state: 'answered' | 'silent' | 'gone';
  /** The components that are not healthy, and those of them that keep exiting. */
  down: Component[];
  crashing: Component[];
}

const serves = ({ state, down }: NodeReport) => state === 'answered' && !down.includes('kube-apiserver');

/** A node that does not answer proves nothing, so at least one node has to say that its API server is down. */
export const noApiServerServes = (reports: NodeReport[] = []) =>
  reports.some(({ state }) => state === 'answered') && !reports.some(serves);

/** An API server or an etcd member that keeps exiting is not merely restarting. */
export const isCrashLooping = (reports: NodeReport[]) =>
  reports.some(({ crashing }) => crashing.includes('kube-apiserver') || crashing.includes('etcd'));

/**
 * A kubelet of another version starts each static pod anew while the old one may still hold its port, and the API server
 * exits while it has no etcd. This covers the back-off after three such exits.
 */
const KUBELET_SETTLING_SECONDS = 120;

/** Whether an outage that began at `since` is no longer worth waiting out. */
export function isOutageLasting({ position, settings }: Run, reports: NodeReport[], since: string) {
  const isSettling = position.step.kind === 'upgrade-kubelet' && secondsSince(since) < KUBELET_SETTLING_SECONDS;
  return (isCrashLooping(reports) && !isSettling) || secondsSince(since) > settings.timeouts.componentSeconds;
}

export const describeOutage = (reports: NodeReport[]) =>
  `No API server is healthy, according to ${listNames(reports.flatMap(({ state, name }) => (state === 'answered' ? name : [])))}.`;

/** Whether the step expects a node's API server to be down. In an upgrade, that ends once the new API server is verified. */
export function stopsApiServer({ step: { phase, kind, node, components }, direction }: Run['position']) {
  const isApiServerVerified =
    kind === 'refresh-kubelet' || kind === 'rejoin-balancer' || components?.every((each) => CONTROLLERS.includes(each));
  return swapsManifests(phase) && node !== undefined && !(direction === 'forward' && isApiServerVerified);
}

const STUCK_SECONDS = 30;
const SECONDS_BETWEEN_CHECKS = 60;

/** A step may wait for hours before it times out. So while it makes no progress, the nodes are asked for an API outage once a minute. */
export function isOutageCheckDue({ position }: Run) {
  const { step, waitingFor, nodesAskedAt } = position;
  return (
    waitingFor !== undefined &&
    step.phase !== 'prepare' &&
    step.phase !== 'restore' &&
    secondsWithoutProgress(position) > STUCK_SECONDS &&
    (nodesAskedAt === undefined || secondsSince(nodesAskedAt) > SECONDS_BETWEEN_CHECKS)
  );
}
