import { uniq } from 'es-toolkit';
import type { Component } from '../../core/kubeadm/components.ts';
import type { Etcd } from '../../core/policy/quorum.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { type ControlPlaneNode, etcdUrlsOf } from '../../core/run/records.ts';
import type { ResultOf } from '../../ssm/operations.ts';
import { observeEtcd, observeExternalEtcd } from '../clients/run-command/etcd.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext, StepFunction } from '../runtime/step.ts';

interface ControlPlane extends StepContext {
  /** Every control-plane node. */
  all: ControlPlaneNode[];
  certificatesDir: string;
  etcdHttpUrls: string[];
  hosts: Hosts;
}

export interface ControlPlaneContext extends ControlPlane {
  /** The node that the step is about, or the first node for a step that may act through any. */
  node: ControlPlaneNode;
  others: ControlPlaneNode[];
  etcd(): Promise<Etcd>;
  externalEtcd(from: ControlPlaneNode): ReturnType<typeof observeExternalEtcd>;
  /** Asks a node, by default the step's, for the status of these components. It may watch them for `seconds`. */
  readStatus(components: Component[], seconds?: number, host?: ControlPlaneNode): Promise<ResultOf<'witness'>>;
}

export async function loadControlPlane(context: StepContext) {
  const { run, records } = context;
  const [all, { certificatesDir, etcdHttpUrls }] = await Promise.all([records.controlPlane(), records.get('cluster')]);
  return contextForStep({ ...context, all, certificatesDir, etcdHttpUrls, hosts: new Hosts(run, records) });
}

/** Makes a step whose work needs the control plane's records and Run Command. */
export const controlPlaneStep =
  (work: (context: ControlPlaneContext) => ReturnType<StepFunction>): StepFunction =>
  async (context) =>
    work(await loadControlPlane(context));

export function contextForStep(context: ControlPlane): ControlPlaneContext {
  const { run, step, all, certificatesDir, etcdHttpUrls, hosts } = context;
  const node = all.find(({ instanceId }) => !step.node || instanceId === step.node.instanceId);
  if (!node) throw new StepFailed(`${step.node?.name} is not a control-plane node of run ${run.id}.`);
  const urls = uniq(all.flatMap(etcdUrlsOf));
  const others = all.filter((each) => each !== node);
  // A node that is being replaced may die at any time, so etcd is then read from another node.
  const observer = (step.phase === 'replacement' && others[0]) || node;
  return {
    ...context,
    node,
    others,
    etcd: () => observeEtcd(hosts, observer, certificatesDir, urls),
    externalEtcd: (from) => observeExternalEtcd(hosts, from, etcdHttpUrls),
    readStatus: (components, seconds = 0, host = node) =>
      hosts.run(host, 'witness', { COMPONENTS: components.join(' '), WATCH_SECONDS: String(seconds) }),
  };
}

/** Throws NotYet, with the end of its log, if one of these components is not healthy on the node. */
export async function requireHealthyOn(node: ControlPlaneNode, context: ControlPlaneContext, components: Component[]) {
  const seen = await context.readStatus(components, 10, node);
  const unhealthy = components.find((component) => !seen[component]?.healthy);
  if (!unhealthy) return;
  const log = seen[unhealthy]?.log ? `. Its last log lines:\n${seen[unhealthy].log}` : '';
  throw new NotYet(`${unhealthy} on ${node.name} is not healthy${log}`);
}
