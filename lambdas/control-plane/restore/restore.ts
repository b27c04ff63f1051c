import { onEachNode } from '../../../core/await-all.ts';
import { COMPONENTS, CONTROLLERS, type Component } from '../../../core/kubeadm/components.ts';
import { NotYet } from '../../../core/run/errors.ts';
import { etcdMemberOf } from '../../../core/run/records.ts';
import { done, type StepFunction } from '../../runtime/step.ts';
import { type ControlPlaneContext, loadControlPlane } from '../context.ts';

const requireHealthy = ({ all, readStatus }: ControlPlaneContext, components: Component[]) =>
  onEachNode(all, async (node) => {
    const seen = await readStatus(components, 10, node);
    const unhealthy = components.find((component) => !seen[component]?.healthy);
    if (!unhealthy) return;
    const log = seen[unhealthy]?.log ? `. Its last log lines:\n${seen[unhealthy].log}` : '';
    throw new NotYet(`${unhealthy} on ${node.name} is not healthy${log}`);
  });

/** Every API server stops before etcd's data changes. One that kept running would serve lost writes from its cache. */
export const stopControlPlane: StepFunction = async (context) => {
  const { records, hosts, all, certificatesDir } = await loadControlPlane(context);
  await onEachNode(all, async (node) => {
    await records.put('node', node.instanceId, { ...node, outOfService: true });
    await hosts.run(node, 'withhold', { PKI: certificatesDir, COMPONENTS: COMPONENTS.toReversed().join(' ') });
  });
  return done();
};

export const restoreEtcd: StepFunction = async (stepContext) => {
  const context = await loadControlPlane(stepContext);
  const { hosts, all, certificatesDir } = context;
  await onEachNode(all, (node) =>
    hosts.run(node, 'restore-etcd', { PKI: certificatesDir, DATA_DIR: etcdMemberOf(node).dataDir }),
  );
  await requireHealthy(context, ['etcd']);
  return done();
};

export const startControlPlane: StepFunction = async (stepContext) => {
  const context = await loadControlPlane(stepContext);
  const { hosts, all, certificatesDir: PKI } = context;
  for (const [name, components] of Object.entries({
    api: ['kube-apiserver'] as Component[],
    controllers: CONTROLLERS,
  })) {
    await onEachNode(all, (node) => hosts.run(node, 'swap', { PKI, UPGRADE: '', RESTORE: components.join(' ') }, name));
    await requireHealthy(context, components);
  }
  await onEachNode(all, (node) => hosts.run(node, 'restart-kubelet', {}));
  return done();
};
