import * as z from 'zod';
import { groupBy } from '../../../core/grouping.ts';
import { bareConfiguration, configFileFor, patchesOf } from '../../../core/kubeadm/kubeadm-config.ts';
import { oldestFirst } from '../../../core/procedures/route.ts';
import { ERRORS, messageOf, NotYet } from '../../../core/run/errors.ts';
import { Examination } from '../../../core/run/host-facts.ts';
import { onEach } from '../../../core/together.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { decryptJson, encryptJson } from '../../clients/store/encryption.ts';
import { stepKey } from '../../clients/store/records.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { BoundNode, Survey } from './cluster-facts.ts';

/** Run Command throttles at a few calls a second. */
const AT_ONCE = 10;
/** Of one invocation's five minutes. The next goes on with the nodes that are left. */
const BUDGET_MS = 90_000;

/** Where nothing is to change, so many nodes of each pool are compared with the kubelet-config ConfigMap. */
export const COMPARED_IN_A_POOL = 20;

/** How far the node's clock is ahead, or behind if negative, beyond what the command's travel can explain. */
const Answer = z.union([
  Examination.extend({ secondsAhead: z.number().default(0) }),
  z.object({ failure: z.string() }),
]);

function ask(hosts: Hosts, { settings, kubeletConfiguration, to }: Survey, node: BoundNode) {
  const facts = {
    name: node.name,
    advertiseAddress: node.addresses[0] ?? '',
    bindPort: 6443,
    criSocket: 'unix:///unused',
  };
  const sentAt = Date.now() / 1000;
  return hosts
    .run(node.host, 'examine', {
      CONFIG: configFileFor(facts, bareConfiguration(node.kubelet), kubeletConfiguration),
      SOURCE: settings.binaries,
      PATCHES: patchesOf(settings),
      KEEP_DAYS: String(settings.backupRetentionDays),
      PACKAGE_VERSION: node.rolls && !node.replaced ? to : '',
    })
    .then(({ clock = sentAt, ...rest }) => ({
      ...rest,
      secondsAhead: clock - Math.min(Math.max(clock, sentAt), Date.now() / 1000),
    }))
    .catch((error: Error) => {
      if (error.name !== ERRORS.stepFailed) throw error;
      return { failure: messageOf(error) };
    });
}

/** The survey, and what the nodes that replank will work on say of themselves. One that is replaced is not asked. */
export async function examine({ run, records }: StepContext, hosts: Hosts, survey: Survey) {
  const online = survey.nodes.filter(({ instance }) => survey.online.has(instance.id));
  const worked = online.filter(({ isControlPlane, replaced, rolls }) => isControlPlane || (rolls && !replaced));
  const isAtTarget = survey.intent.to !== undefined && !run.resumedFrom && !survey.nodes.some(({ rolls }) => rolls);
  const pools = groupBy(isAtTarget ? oldestFirst(online) : [], ({ pool }) => (pool ? [pool] : []));
  const due = [...worked, ...[...pools.values()].flatMap((members) => members.slice(0, COMPARED_IN_A_POOL))];
  const prefix = `${stepKey(run.position.leg, run.position.index)}#`;
  const results = new Map<string, z.infer<typeof Answer>>();
  for (const { instanceId, result } of await records.list('examination', prefix))
    results.set(instanceId, 'encrypted' in result ? await decryptJson(Answer, result) : Answer.parse(result));
  const left = due.filter(({ instance }) => !results.has(instance.id));
  const until = Date.now() + BUDGET_MS;
  await onEach(Array.from({ length: AT_ONCE }), async () => {
    for (let node = left.shift(); node; node = left.shift()) {
      if (Date.now() > until)
        throw new NotYet(`${results.size} of ${due.length} nodes have been examined`, results.size);
      const [instanceId, result] = [node.instance.id, await ask(hosts, survey, node)];
      await records.put('examination', prefix + instanceId, { instanceId, result: await encryptJson(result) });
      results.set(instanceId, result);
    }
  });
  const answerOf = (node: BoundNode) => ({
    node,
    result: results.get(node.instance.id) ?? { failure: 'It was not asked.' },
  });
  const answers = worked.map(answerOf);
  return {
    ...survey,
    examined: answers.flatMap(({ node, result }) => ('failure' in result ? [] : { ...node, ...result })),
    compared: (isAtTarget ? due : [])
      .map(answerOf)
      .flatMap(({ node, result }) => ('failure' in result ? [] : { ...node, ...result })),
    unexamined: answers.flatMap(({ node, result }) => ('failure' in result ? { ...node, ...result } : [])),
  };
}
export type Examined = Awaited<ReturnType<typeof examine>>;

/** Whether every control-plane node can be worked on. A worker that cannot leaves the rest of the plan as it is. */
export const reachesControlPlane = ({ controlPlane, examined, unbound }: Examined) =>
  !unbound.some(({ isControlPlane }) => isControlPlane) &&
  controlPlane.every(({ uid }) => examined.some((node) => node.uid === uid && !node.missingTools));
