import { TerminateInstanceInAutoScalingGroupCommand } from '@aws-sdk/client-auto-scaling';
import { TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { Hosts } from '../../hosts/hosts.ts';
import { autoScaling, findGroup } from '../../instances/groups.ts';
import { ec2, findInstance, findLaunchedWith, type Instance, isGoing, launchToken } from '../../instances/instances.ts';
import { connect } from '../../kubernetes/api.ts';
import { drainOnce } from '../../kubernetes/drain.ts';
import { deleteNode, findNode, listNodes, nodeOfInstance } from '../../kubernetes/nodes.ts';
import type { NodeRecord } from '../../model/records.ts';
import { attemptIdOf } from '../../model/run.ts';
import { done, nodeOf, type StepContext, type StepFunction, waiting } from '../../stage/step.ts';

/** Asks for an instance's termination, unless that has been done. Says how far it had got before. */
async function terminate({ run }: StepContext, { pool = '' }: NodeRecord, instance: Instance) {
  if (instance.state === 'terminated') return 'terminated';
  const lifecycle = (await findGroup(run.settings.pools[pool]?.autoScalingGroup ?? ''))?.members.get(instance.id);
  if (!isGoing(instance) && !lifecycle?.startsWith('Terminat')) {
    if (lifecycle) {
      // The decrement gives back the capacity that attaching a replacement added.
      const input = { InstanceId: instance.id, ShouldDecrementDesiredCapacity: true };
      await autoScaling.send(new TerminateInstanceInAutoScalingGroupCommand(input));
    } else {
      await ec2.send(new TerminateInstancesCommand({ InstanceIds: [instance.id] }));
    }
  }
  return lifecycle === 'Terminating:Wait' ? 'held by a lifecycle hook' : 'terminating';
}

export const retire: StepFunction = async (context) => {
  const { run, records } = context;
  const node = await nodeOf(context);
  const instance = await findInstance(node.instanceId);
  if (instance?.state === 'running') await new Hosts(run, records).run(node, 'reset', {});
  // A hook may hold the instance for an hour. There is no need to wait for that: its kubelet cannot register again.
  if (instance && (await terminate(context, node, instance)) === 'terminating')
    return waiting(`${instance.id} is terminating`);
  await deleteNode(await connect(run), node);
  await records.put('node', node.instanceId, { ...node, cordoned: false });
  return done(node.instanceId);
};

/** A replacement that has joined may have been given pods, so it is drained like any other node. */
export const removeReplacement: StepFunction = async (context) => {
  const { run, records } = context;
  const node = await nodeOf(context);
  const latest = await records.find('replacement', node.instanceId);
  const recorded = latest?.attempt === run.attempt ? latest : undefined;
  // By its token if need be: the launch may have been cut off before the id was stored.
  const instance = await (recorded
    ? findInstance(recorded.instanceId)
    : findLaunchedWith(launchToken(attemptIdOf(run), node.instanceId)));
  if (!instance) return done('none was launched');

  const api = await connect(run);
  const joined = recorded?.node ? await findNode(api, recorded.node) : nodeOfInstance(await listNodes(api), instance);
  // Stored while the instance still has the address by which its Node may have been found.
  if (joined)
    await records.put('replacement', node.instanceId, {
      attempt: run.attempt,
      instanceId: instance.id,
      node: { name: joined.name, uid: joined.uid },
    });
  if (joined?.ready && !isGoing(instance)) await drainOnce(api, joined, run.id);
  // Its kubelet would register the Node again for as long as the instance runs.
  const state = await terminate(context, node, instance);
  if (state !== 'terminated') return waiting(`${instance.id} is ${state}`);
  if (joined) await deleteNode(api, joined);
  return done(instance.id);
};
