import type { Component } from '../../core/kubeadm/components.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { type ControlPlaneNode, etcdUrlsOf } from '../../core/run/records.ts';
import { observeEtcd, observeExternalEtcd } from '../clients/run-command/etcd.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';

/** The control-plane node that a step is about, or the first one for a step that may act through any. */
export async function inHand(context: StepContext) {
  const { run, records } = context;
  const [all, { certificatesDir, etcdHttpUrls }] = await Promise.all([records.controlPlane(), records.get('cluster')]);
  return handOf({ ...context, all, certificatesDir, etcdHttpUrls, hosts: new Hosts(run, records) });
}

export function handOf(
  context: StepContext & { all: ControlPlaneNode[]; certificatesDir: string; etcdHttpUrls: string[]; hosts: Hosts },
) {
  const { run, step, all, certificatesDir, etcdHttpUrls, hosts } = context;
  const node = all.find(({ instanceId }) => !step.node || instanceId === step.node.instanceId);
  if (!node) throw new StepFailed(`${step.node?.name} is not a control-plane node of run ${run.id}.`);
  const urls = [...new Set(all.flatMap(etcdUrlsOf))];
  return {
    ...context,
    node,
    others: all.filter((each) => each !== node),
    // A node that is being replaced may die meanwhile, and that is no reason to stop.
    etcd: () =>
      observeEtcd(
        hosts,
        (step.phase === 'replacement' && all.find((each) => each !== node)) || node,
        certificatesDir,
        urls,
      ),
    externalEtcd: (from: ControlPlaneNode) => observeExternalEtcd(hosts, from, etcdHttpUrls),
    witness: (components: Component[], seconds = 0, host = node) =>
      hosts.run(host, 'witness', { COMPONENTS: components.join(' '), WATCH_SECONDS: String(seconds) }),
  };
}
export type InHand = ReturnType<typeof handOf>;
