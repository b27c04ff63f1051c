import { COMPONENTS, CONTROLLERS, type Component } from '../../../core/kubeadm/components.ts';
import { NotYet } from '../../../core/run/errors.ts';
import { memberOf } from '../../../core/run/records.ts';
import { onEach } from '../../../core/together.ts';
import { done, type StepFunction } from '../../runtime/step.ts';
import { type InHand, inHand } from '../context.ts';

const requireHealthy = ({ all, witness }: InHand, components: Component[]) =>
  onEach(all, async (node) => {
    const seen = await witness(components, 10, node);
    const sick = components.find((component) => !seen[component]?.healthy);
    if (!sick) return;
    const log = seen[sick]?.log ? `. Its last log lines:\n${seen[sick].log}` : '';
    throw new NotYet(`${sick} on ${node.name} is not healthy${log}`);
  });

/** Every API server stops before any member's data changes: one that ran on would serve from a cache of lost writes. */
export const stopControlPlane: StepFunction = async (context) => {
  const { records, hosts, all, certificatesDir } = await inHand(context);
  await onEach(all, async (node) => {
    await records.put('node', node.instanceId, { ...node, outOfService: true });
    await hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: COMPONENTS.toReversed().join(' ') });
  });
  return done();
};

export const restoreEtcd: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, all, certificatesDir } = hand;
  await onEach(all, (node) =>
    hosts.run(node, 'restore-etcd', { PKI: certificatesDir, DATA_DIR: memberOf(node).dataDir }),
  );
  await requireHealthy(hand, ['etcd']);
  return done();
};

export const startControlPlane: StepFunction = async (context) => {
  const hand = await inHand(context);
  const { hosts, all, certificatesDir: PKI } = hand;
  for (const [name, components] of Object.entries({
    api: ['kube-apiserver'] as Component[],
    controllers: CONTROLLERS,
  })) {
    await onEach(all, (node) => hosts.run(node, 'swap', { PKI, UPGRADE: '', RESTORE: components.join(' ') }, name));
    await requireHealthy(hand, components);
  }
  await onEach(all, (node) => hosts.run(node, 'restart-kubelet', {}));
  return done();
};
