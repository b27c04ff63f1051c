import { observeEtcd } from '../hosts/etcd.ts';
import { Hosts } from '../hosts/hosts.ts';
import type { Component } from '../model/components.ts';
import { StepFailed } from '../model/errors.ts';
import { etcdUrlsOf } from '../model/records.ts';
import type { StepContext } from '../stage/step.ts';

/** The control-plane node that a step is about, or the first one for a step that may act through any. */
export async function inHand(context: StepContext, hosts = new Hosts(context.run, context.records)) {
  const { run, records, step } = context;
  const [all, { certificatesDir }] = await Promise.all([records.controlPlane(), records.get('cluster')]);
  const node = all.find(({ instanceId }) => !step.node || instanceId === step.node.instanceId);
  if (!node) throw new StepFailed(`${step.node?.name} is not a control-plane node of run ${run.id}.`);
  const urls = [...new Set(all.flatMap(etcdUrlsOf))];
  return {
    ...context,
    node,
    all,
    others: all.filter((each) => each !== node),
    hosts,
    certificatesDir,
    // A node that is being replaced may die meanwhile, and that is no reason to stop.
    etcd: () =>
      observeEtcd(
        hosts,
        (step.phase === 'replacement' && all.find((each) => each !== node)) || node,
        certificatesDir,
        urls,
      ),
    witness: (components: Component[], seconds = 0, host = node) =>
      hosts.run(host, 'witness', { COMPONENTS: components.join(' '), WATCH_SECONDS: String(seconds) }),
  };
}
export type InHand = Awaited<ReturnType<typeof inHand>>;

export const takeSnapshot = ({ hosts, node }: InHand) =>
  hosts.run(node, node.controlPlane.etcd ? 'snapshot' : 'snapshot-external', {});
