import type { Component } from '../../core/kubeadm/components.ts';
import type { Etcd } from '../../core/policy/quorum.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { type ControlPlaneNode, etcdUrlsOf } from '../../core/run/records.ts';
import type { ResultOf } from '../../ssm/operations.ts';
import { observeEtcd, observeExternalEtcd } from '../clients/run-command/etcd.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';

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

export function contextForStep(context: ControlPlane): ControlPlaneContext {
  const { run, step, all, certificatesDir, etcdHttpUrls, hosts } = context;
  const node = all.find(({ instanceId }) => !step.node || instanceId === step.node.instanceId);
  if (!node) throw new StepFailed(`${step.node?.name} is not a control-plane node of run ${run.id}.`);
  const urls = [...new Set(all.flatMap(etcdUrlsOf))];
  return {
    ...context,
    node,
    others: all.filter((each) => each !== node),
    // A node that is being replaced may die at any time, so etcd is then read from another node.
    etcd: () =>
      observeEtcd(
        hosts,
        (step.phase === 'replacement' && all.find((each) => each !== node)) || node,
        certificatesDir,
        urls,
      ),
    externalEtcd: (from) => observeExternalEtcd(hosts, from, etcdHttpUrls),
    readStatus: (components, seconds = 0, host = node) =>
      hosts.run(host, 'witness', { COMPONENTS: components.join(' '), WATCH_SECONDS: String(seconds) }),
  };
}
