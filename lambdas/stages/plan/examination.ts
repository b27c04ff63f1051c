import type { Hosts } from '../../hosts/hosts.ts';
import { ERRORS, messageOf, NotYet } from '../../model/errors.ts';
import { bareConfiguration, configFileFor, patchesOf } from '../../model/kubeadm-config.ts';
import { onEach } from '../../model/together.ts';
import type { StepContext } from '../../stage/step.ts';
import { stepKey } from '../../store/records.ts';
import type { BoundNode, Survey } from './survey.ts';

/** Run Command throttles at a few calls a second. */
const AT_ONCE = 10;
/** Of one invocation's five minutes. The next goes on with the nodes that are left. */
const BUDGET_MS = 90_000;

function ask(hosts: Hosts, { settings, kubeletConfiguration }: Survey, node: BoundNode) {
  const facts = {
    name: node.name,
    advertiseAddress: node.addresses[0] ?? '',
    bindPort: 6443,
    criSocket: 'unix:///unused',
  };
  return hosts
    .run(node.host, 'examine', {
      CONFIG: configFileFor(facts, bareConfiguration(node.kubelet), kubeletConfiguration),
      PATCHES: patchesOf(settings),
      KEEP_DAYS: String(settings.backupRetentionDays),
    })
    .catch((error: Error) => {
      if (error.name !== ERRORS.stepFailed) throw error;
      return { failure: messageOf(error) };
    });
}

/** The survey, and what the nodes that replank will work on say of themselves. One that is replaced is not asked. */
export async function examine({ run, records }: StepContext, hosts: Hosts, survey: Survey) {
  const due = survey.nodes.filter(
    ({ isControlPlane, replaced, rolls, instance }) =>
      survey.online.has(instance.id) && (isControlPlane || (rolls && !replaced)),
  );
  const prefix = `${stepKey(run.position.leg, run.position.index)}#`;
  const results = new Map(
    (await records.list('examination', prefix)).map(({ instanceId, result }) => [instanceId, result]),
  );
  const left = due.filter(({ instance }) => !results.has(instance.id));
  const until = Date.now() + BUDGET_MS;
  await onEach(Array.from({ length: AT_ONCE }), async () => {
    for (let node = left.shift(); node; node = left.shift()) {
      if (Date.now() > until)
        throw new NotYet(`${results.size} of ${due.length} nodes have been examined`, results.size);
      const [instanceId, result] = [node.instance.id, await ask(hosts, survey, node)];
      await records.put('examination', prefix + instanceId, { instanceId, result });
      results.set(instanceId, result);
    }
  });
  const answers = due.map((node) => ({
    node,
    result: results.get(node.instance.id) ?? { failure: 'It was not asked.' },
  }));
  return {
    ...survey,
    examined: answers.flatMap(({ node, result }) => ('failure' in result ? [] : { ...node, ...result })),
    unexamined: answers.flatMap(({ node, result }) => ('failure' in result ? { ...node, ...result } : [])),
  };
}
export type Examined = Awaited<ReturnType<typeof examine>>;

/** Whether every control-plane node can be worked on. A worker that cannot leaves the rest of the plan as it is. */
export const reachesControlPlane = ({ controlPlane, examined, unbound }: Examined) =>
  !unbound.some(({ isControlPlane }) => isControlPlane) &&
  controlPlane.every(({ uid }) => examined.some((node) => node.uid === uid && !node.missingTools));
