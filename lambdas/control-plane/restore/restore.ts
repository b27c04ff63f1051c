import { onEachNode } from '../../../core/await-all.ts';
import { COMPONENTS, CONTROLLERS, type Component } from '../../../core/kubeadm/components.ts';
import { etcdMemberOf } from '../../../core/run/records.ts';
import { done } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep, requireHealthyOn } from '../context.ts';

const requireHealthy = (context: ControlPlaneContext, components: Component[]) =>
  onEachNode(context.all, (node) => requireHealthyOn(node, context, components));

/** Every API server stops before etcd's data changes. One that kept running would serve lost writes from its cache. */
export const stopControlPlane = controlPlaneStep(async ({ records, hosts, all, certificatesDir }) => {
  await onEachNode(all, async (node) => {
    await records.put('node', node.instanceId, { ...node, outOfService: true });
    await hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: COMPONENTS.toReversed().join(' ') });
  });
  return done();
});

export const restoreEtcd = controlPlaneStep(async (context) => {
  const { hosts, all, certificatesDir } = context;
  await onEachNode(all, (node) =>
    hosts.run(node, 'restore-etcd', { PKI: certificatesDir, DATA_DIR: etcdMemberOf(node).dataDir }),
  );
  await requireHealthy(context, ['etcd']);
  return done();
});

export const startControlPlane = controlPlaneStep(async (context) => {
  const { hosts, all, certificatesDir: PKI } = context;
  const inOrder: Record<string, Component[]> = { api: ['kube-apiserver'], controllers: CONTROLLERS };
  for (const [name, components] of Object.entries(inOrder)) {
    await onEachNode(all, (node) => hosts.run(node, 'swap', { PKI, UPGRADE: '', RESTORE: components.join(' ') }, name));
    await requireHealthy(context, components);
  }
  await onEachNode(all, (node) => hosts.run(node, 'restart-kubelet', {}));
  return done();
});
