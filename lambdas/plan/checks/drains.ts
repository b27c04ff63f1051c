import { type Finding, finding, listNames, namesOf } from '../../../core/api/findings.ts';
import { groupBy } from '../../../core/grouping.ts';
import {
  deploymentOf,
  type Pod,
  type PodDisruptionBudget,
  pdbsSelecting,
  workloadOf,
} from '../../clients/kubernetes/workloads.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';

const nameOf = ({ namespace, name }: Pod | PodDisruptionBudget) => `${namespace}/${name}`;

const KUBERNETES_CONTROLLERS = ['Deployment', 'ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'];
const isCustomController = (kind?: string) => kind !== undefined && !KUBERNETES_CONTROLLERS.includes(kind);

/**
 * Storage and database operators protect a pod with a PodDisruptionBudget until its node is cordoned, and then move its
 * work.
 */
function operatorOf(budget: PodDisruptionBudget, pods: Pick<Pod, 'ownerKind'>[]) {
  const kindsOfPods = pods.map(({ ownerKind }) => ownerKind);
  const kind = isCustomController(budget.ownerKind)
    ? budget.ownerKind
    : kindsOfPods.every(isCustomController) && kindsOfPods[0];
  return kind ? `${budget.namespace}/${kind}` : undefined;
}

function* checkBudgets(pods: Pod[], budgets: PodDisruptionBudget[], surges: boolean): Iterable<Finding> {
  const byNamespace = groupBy(budgets, ({ namespace }) => [namespace]);
  const covered = pods.map((pod) => ({
    name: nameOf(pod),
    ownerKind: pod.ownerKind,
    canSurge: deploymentOf(pod) !== undefined,
    over: pdbsSelecting(pod, byNamespace.get(pod.namespace) ?? []),
  }));

  const managedByOperators: { operator: string; name: string }[] = [];
  for (const [budget, selected] of groupBy(covered, ({ over }) => over)) {
    const { needed, expected, healthy } = budget;
    const canSurge = budget.hasMinAvailableOne && expected === 1 && selected.every((each) => each.canSurge);
    if (canSurge && surges) continue;
    const operator = operatorOf(budget, selected);
    if (operator && !canSurge && healthy <= needed) {
      managedByOperators.push({ operator, name: budget.name });
    } else if (expected > 0 && needed >= expected) {
      const message = `PodDisruptionBudget ${nameOf(budget)} allows no eviction (it needs ${needed} of ${expected} pods healthy), so a drain would hang on ${namesOf(selected, 3)}.`;
      yield finding(
        'budget-allows-no-eviction',
        nameOf(budget),
        message,
        `Add a replica, ${canSurge ? 'set "surgeSingleReplicas: true", ' : ''}or relax the PodDisruptionBudget. With an override, the drain waits until you do.`,
      );
    } else if (healthy <= needed) {
      const message = `PodDisruptionBudget ${nameOf(budget)} allows no eviction at present: it needs ${needed} healthy pods and has ${healthy} of ${expected}.`;
      yield finding('budget-exhausted', nameOf(budget), message, 'Repair its pods, or the drain will wait for them.');
    }
  }
  for (const [operator, own] of groupBy(managedByOperators, (each) => [each.operator]))
    yield finding(
      'budget-of-operator',
      operator,
      `The PodDisruptionBudget ${namesOf(own, 3)} allows no eviction now. An operator manages it or its pods, and is expected to lift it once the node is cordoned.`,
      'None, if the operator does so. Otherwise the drain times out, and the run parks.',
    );
  const overlaps = groupBy(covered, ({ over }) =>
    over.length > 1 ? [over.map(nameOf).sort().slice(0, 2).join('+')] : [],
  );
  for (const [pair, selected] of overlaps) {
    yield finding(
      'budgets-overlap',
      pair,
      `Both PodDisruptionBudgets select ${namesOf(selected, 3)}, and Kubernetes evicts no pod that has two budgets.`,
      'Narrow one selector, or delete one PodDisruptionBudget.',
    );
  }
}

function* checkAnnotations(pods: Pod[], { timeouts }: RequestFacts['settings']): Iterable<Finding> {
  for (const [workload, own] of groupBy(pods, (pod) => (pod.doNotDisrupt ? [workloadOf(pod)] : []))) {
    const names = listNames(
      own.map(({ name, node }) => `${name} on ${node}`),
      3,
    );
    const annotated = `The annotation ${own[0].doNotDisrupt} forbids evicting ${names}`;
    yield own.every(({ endsByItself }) => endsByItself)
      ? finding(
          'job-holds-drain',
          workload,
          `${annotated}, so the drain waits until the pod has finished, and the run parks if that takes over ${timeouts.drainSeconds} s.`,
          'Upgrade once the pod has finished, or raise "timeouts.drainSeconds".',
        )
      : finding(
          'pod-not-to-be-disrupted',
          workload,
          `${annotated}, and the pod never ends by itself, so the drain would hang.`,
          'Remove the annotation, or override this to have the pod evicted.',
        );
  }
}

/** Every pod on a node that is to be drained can be evicted, and starts again elsewhere. */
export function* checkDrains({
  evicted,
  budgets,
  settings,
}: Pick<RequestFacts, 'evicted' | 'budgets' | 'settings'>): Iterable<Finding> {
  yield* checkBudgets(evicted, budgets, settings.surgeSingleReplicas);
  yield* checkAnnotations(evicted, settings);
  for (const pod of evicted) {
    if (!pod.owner) {
      yield finding(
        'pod-without-controller',
        nameOf(pod),
        `The pod ${nameOf(pod)} has no controller, so nothing would start it again after its eviction from ${pod.node}.`,
        'Move the pod, or override this to have it evicted for good.',
      );
    }
  }
  const withScratch = groupBy(evicted, ({ namespace, owner, name, emptyDirs }) =>
    emptyDirs.length > 0 ? [`${namespace}/${owner ?? name}`] : [],
  );
  for (const [owner, pods] of withScratch) {
    const message = `An eviction empties the emptyDir ${listNames(pods.flatMap(({ emptyDirs }) => emptyDirs))} of ${namesOf(pods, 3)}.`;
    yield finding('local-data', owner, message, 'Check that no data in that volume is needed.');
  }
}
