import type { Member } from '../../../core/policy/quorum.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { Turn, Window } from '../../../core/run/pool-rollout.ts';
import { etcdUrlsOf } from '../../../core/run/records.ts';
import { observeEtcd } from '../../clients/run-command/etcd.ts';
import { onlineAmong } from '../../clients/run-command/ssm.ts';
import { lookAt, type Scene } from '../../nodes/nodes-snapshot.ts';
import type { StepContext, StepFunction } from '../../runtime/step.ts';

export type Succession = Scene & { window: Window; save(): Promise<void> };

/** A step that works on the one turn of a control-plane group. What it makes of that is stored even if it throws. */
export const succeeding =
  (work: (succession: Succession, turn: Turn | undefined) => ReturnType<StepFunction>): StepFunction =>
  async (context: StepContext) => {
    const window = await context.records.window(context.step.pool ?? '');
    let stored = JSON.stringify(window);
    const save = async () => {
      if (JSON.stringify(window) === stored) return;
      window.revision = (await context.records.putWindow(window)).revision;
      stored = JSON.stringify(window);
    };
    return work({ ...(await lookAt(context, window)), window, save }, window.turns[0]).finally(save);
  };

export async function setControlPlane({ records, cluster }: Scene, instanceId: string, isMember: boolean) {
  const others = cluster.controlPlane.filter((id) => id !== instanceId);
  await records.put('cluster', '', { ...cluster, controlPlane: isMember ? [...others, instanceId] : others });
}

export interface Leaver {
  name: string;
  instanceId: string;
  addresses: string[];
}

/** A member that has never started has no name. */
export const isMemberOn =
  ({ name, addresses }: Leaver) =>
  (member: Member) =>
    member.name === name || addresses.some((address) => member.peers?.includes(address));

/** The control plane and etcd, as seen from a node other than this one where there is another. */
export async function seenBeside({ records, hosts, cluster }: Scene, instanceId?: string, more: string[] = []) {
  const all = await records.controlPlane();
  const others = all.filter((node) => node.instanceId !== instanceId);
  const online = await onlineAmong(others.map((node) => node.instanceId));
  const asked = others.findLast((node) => online.has(node.instanceId)) ?? others[0] ?? all[0];
  if (!asked) throw new StepFailed('No control-plane node is on record.');
  const urls = [...new Set([...all.flatMap(etcdUrlsOf), ...more])];
  return { others, asked, etcd: await observeEtcd(hosts, asked, cluster.certificatesDir, urls) };
}

/** Every node and member but this one is healthy. */
export async function requireOthersHealthy(scene: Scene, leaver?: Leaver) {
  const { others, etcd } = await seenBeside(scene, leaver?.instanceId);
  const sick = etcd.members.filter((member) => !member.healthy && !(leaver && isMemberOn(leaver)(member)));
  if (etcd.members.length === 0) throw new NotYet('no etcd member answers');
  if (sick.length > 0) throw new NotYet(`etcd is not healthy on ${sick.map(({ name, id }) => name || id).join(', ')}`);
  for (const node of others) {
    const seen = await scene.hosts.run(node, 'witness', { COMPONENTS: 'kube-apiserver', WATCH_SECONDS: '0' });
    if (!seen['kube-apiserver']?.healthy) throw new NotYet(`the API server on ${node.name} is not healthy`);
  }
}
