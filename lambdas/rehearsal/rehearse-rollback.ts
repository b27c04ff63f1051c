/** Rehearses the old manifests on today's data. The plan of the rollback, which comes next, reads the result. */

import { describeRehearsal, notRehearsed } from '../../core/api/plan.ts';
import { awaitAll, onEachNode } from '../../core/await-all.ts';
import { COMPONENTS, type Component, mapComponents } from '../../core/kubeadm/components.ts';
import { readManifest } from '../../core/kubeadm/manifest.ts';
import { followersFirst } from '../../core/policy/quorum.ts';
import { programsOf, whyNotRehearsable } from '../../core/rehearsal/programs.ts';
import { Rehearsal, type RehearsedNode, SWITCHED_OFF } from '../../core/rehearsal/rehearsal.ts';
import { onStepFailed, StepFailed } from '../../core/run/errors.ts';
import { type ControlPlaneNode, manifestsOf } from '../../core/run/records.ts';
import { knownKeyOf } from '../clients/run-command/channel.ts';
import { decryptJson } from '../clients/store/encryption.ts';
import { type ControlPlaneContext, loadControlPlane } from '../control-plane/context.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';
import { carryOut } from './trials.ts';

/** The manifests that a node has now, and those that the rollback would put back. */
async function rehearsalOn(context: ControlPlaneContext, node: ControlPlaneNode): Promise<RehearsedNode> {
  const { run, hosts, records } = context;
  const { name, instanceId, addresses: [address = ''] = [], controlPlane } = node;
  const swaps = await records.swaps(instanceId);
  const goesBack = (component: Component) =>
    swaps.some((swap) => swap.component === component) && !(component === 'etcd' && run.noReturn.etcd);
  const readBackup = async (component: Component) => {
    const { digest } = manifestsOf(node, component).before;
    return (await hosts.run(node, 'read-manifests', { COMPONENTS: component, KNOWN: digest }))[digest] ?? null;
  };
  const [{ manifests, criSocket }, backups, [server]] = await awaitAll([
    hosts.run(node, 'inspect', {}),
    awaitAll(COMPONENTS.filter(goesBack).map(async (each) => [each, await readBackup(each)] as const)),
    controlPlane.etcd ? Promise.resolve([]) : context.externalEtcd(node),
  ]);
  const programsIn = (texts: typeof manifests) => {
    const read = mapComponents(controlPlane.manifests, (_, component) => {
      const text = texts[component];
      if (!text) throw new StepFailed(`${name} lacks the manifest of ${component}, or its backup.`);
      return readManifest(text);
    });
    const obstacle = whyNotRehearsable(read);
    if (obstacle) throw new StepFailed(obstacle);
    return programsOf(read, address, server?.version);
  };
  const target = programsIn({ ...manifests, ...Object.fromEntries(backups) });
  return { name, instanceId, publicKey: knownKeyOf(node), criSocket, target, present: programsIn(manifests) };
}

async function rehearseOldManifests(stepContext: StepContext) {
  if (stepContext.run.settings.rehearse === false) throw new StepFailed(SWITCHED_OFF);
  const context = await loadControlPlane(stepContext);
  const leader = context.node.controlPlane.etcd && (await context.etcd()).leader;
  const nodes = followersFirst(context.all, ({ controlPlane }) => controlPlane.etcd?.memberId === leader);
  const [withData, ...others] = await onEachNode(nodes, (node) => rehearsalOn(context, node));
  if (!withData) throw new StepFailed('The run knows no control-plane node.');
  const forward = await context.records.find('rehearsal');
  const secrets = forward ? (await decryptJson(Rehearsal, forward)).secrets : [];
  return carryOut(stepContext, { withData, others, secrets });
}

export const rehearseRollback: StepFunction = async (context) => {
  const rehearsed = await rehearseOldManifests(context).catch(
    onStepFailed((reason) => ({
      findings: [],
      unchecked: [],
      accountsForEveryKey: false,
      summary: notRehearsed(reason),
    })),
  );
  await context.records.put('rehearsed', String(context.run.position.leg), rehearsed);
  return done(describeRehearsal(rehearsed.summary));
};
