import { FatalFinding, listNames } from '../../core/api/findings.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { readClusterUid } from '../clients/kubernetes/control-plane.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import { whyWrongCluster } from '../runtime/cluster-identity.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';
import { checkRoom, roomForSnapshots } from './checks/disks.ts';
import { gatherApiFacts } from './facts/api-facts.ts';
import { gatherClusterFacts } from './facts/cluster-facts.ts';
import { gatherControlPlaneFacts } from './facts/control-plane-facts.ts';
import { gatherHostFacts } from './facts/host-facts.ts';
import { clusterRecordOf, controlPlaneNodeRecordOf } from './present-records.ts';

function fail({ message, remedy }: { message: string; remedy: string }): never {
  throw new StepFailed(`${message} ${remedy}`);
}

/** A backup is most needed when a node is down, so only the control-plane nodes that Run Command reaches are read. */
async function gatherReachableFacts(context: StepContext) {
  const { run, records } = context;
  const api = await connect(run);
  const mismatch = await whyWrongCluster(context, await readClusterUid(api), api.server);
  if (mismatch) fail(mismatch);
  const hosts = new Hosts(run, records);
  const apiFacts = await gatherApiFacts(api, run.settings);
  const all = await gatherClusterFacts(context, hosts, apiFacts);
  const controlPlane = all.controlPlane.filter(({ instance }) => all.online.has(instance.id));
  if (controlPlane.length === 0)
    throw new StepFailed(
      `Run Command reaches no control-plane node. \`replank doctor ${all.cluster}\` finds the cause.`,
    );
  const reachable = { ...all, controlPlane };
  const hostFacts = await gatherHostFacts(context, hosts, reachable);
  const facts = { ...hostFacts, ...(await gatherControlPlaneFacts(hosts, reachable, false)) };
  const isUnreachable = (name: string) => !controlPlane.some((node) => node.name === name);
  const names = apiFacts.allNodes.flatMap(({ name, isControlPlane }) => (isControlPlane ? name : []));
  return { facts, unreachable: names.filter(isUnreachable) };
}

/** The first step of a backup. It stores what the snapshot step needs now, and what a restore needs later. */
export const findControlPlane: StepFunction = async (context) => {
  const { run, records } = context;
  const { facts, unreachable } = await gatherReachableFacts(context).catch((error: unknown) => {
    if (error instanceof FatalFinding) fail(error.found);
    throw error;
  });
  // The first node takes the snapshot. An unhealthy etcd member may lack the latest writes.
  const nodes = facts.controlPlane.toSorted((a, b) => Number(b.healthy.etcd) - Number(a.healthy.etcd));
  const first = facts.examined.find(({ uid }) => uid === nodes[0]?.uid);
  if (!first) throw new StepFailed(facts.unexamined.map(({ failure }) => failure).join('\n'));
  const [lackOfRoom] = checkRoom(first.name, roomForSnapshots(facts, first));
  if (lackOfRoom) fail(lackOfRoom);

  for (const node of nodes) await records.put('node', node.instance.id, controlPlaneNodeRecordOf(facts, node));
  await records.put('cluster', '', {
    ...clusterRecordOf(facts),
    controlPlane: nodes.map(({ instance }) => instance.id),
  });
  const caveat = ` Run Command did not reach ${listNames(unreachable)}, so \`replank restore\` refuses this snapshot while etcd has a member there.`;
  const message = `${facts.cluster} is backed up as the snapshot ${run.id}.${unreachable.length > 0 ? caveat : ''}`;
  return done(listNames(nodes.map(({ name }) => name)), { outcome: { state: 'backed-up', message } });
};
