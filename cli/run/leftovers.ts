import { listNames } from '../../core/api/findings.ts';
import { groupBy } from '../../core/grouping.ts';
import { isOutstanding } from '../../core/run/suspension.ts';
import type { RunDetails } from './details.ts';

const leftover = (subject: string, condition: string, remedy: string) => ({ subject, condition, remedy });

/** A run's temporary changes that are still in place. If the run never finishes, a person has to undo them. */
export const leftoversIn = ({ nodes, swaps, pullers, surges, raisedMaximums, suspensions }: RunDetails) => [
  ...nodes
    .filter((node) => swaps.some((each) => each.instanceId === node.instanceId && !(each.hashAfter ?? each.undone)))
    .map(({ name }) => leftover(name, 'manifests half swapped', `See that every static pod on ${name} runs.`)),
  ...nodes
    .filter(({ outOfService }) => outOfService)
    .map(({ name, forwarding }) =>
      forwarding
        ? leftover(
            name,
            'forwarding its API traffic',
            `${name} stops forwarding by itself within 15 minutes, or on \`systemctl stop replank-forwarding\`.`,
          )
        : leftover(name, 'out of the load balancer', `Register ${name} with its load balancer once it is healthy.`),
    ),
  ...nodes.flatMap(({ name, standIns = [] }) =>
    standIns.map((each) =>
      leftover(
        name,
        `a temporary static pod for ${each}`,
        `Remove the temporary static pod /etc/kubernetes/manifests/${each}.yaml on ${name} once its DaemonSet's pod can start.`,
      ),
    ),
  ),
  ...(pullers && !pullers.removed
    ? [leftover('kube-system', 'DaemonSets that pull images', 'Delete the DaemonSets replank-puller-* in kube-system.')]
    : []),
  ...nodes
    .filter(({ cordoned }) => cordoned)
    .map(({ name }) => leftover(name, 'cordoned', `Uncordon ${name}, or let the next run do it.`)),
  ...surges
    .filter(({ restored }) => !restored)
    .map(({ namespace, name }) =>
      leftover(`${namespace}/${name}`, 'a second pod', `Scale the Deployment ${namespace}/${name} back to 1.`),
    ),
  ...raisedMaximums.map(({ group, from }) =>
    leftover(group, 'maximum size raised', `See that the maximum size of ${group} is ${from} again once it fits.`),
  ),
  ...suspensions
    .filter(isOutstanding)
    .map(({ group, processes, keptBecause }) =>
      leftover(
        group,
        `Auto Scaling suspended${keptBecause ? `, since ${keptBecause}` : ''}`,
        `replank resumes ${processes.join(', ')} on ${group} once that can terminate none of its nodes.`,
      ),
    ),
];

/** Describes the leftovers in at most one line for each condition, however many nodes or groups it applies to. */
export function describeLeftovers(details: RunDetails) {
  const byCondition = groupBy(leftoversIn(details), ({ condition }) => [condition]);
  const bySubjects = groupBy([...byCondition], ([, alike]) => {
    const subjects = alike.map(({ subject }) => subject);
    return [listNames(subjects, 3)];
  });
  return [...bySubjects].map(([subjects, all]) => `${subjects}: ${all.map(([condition]) => condition).join(', ')}`);
}
