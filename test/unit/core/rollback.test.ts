import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { rollbackAfterFailure } from '../../../core/procedures/rollback/after-failure.ts';
import type { RollbackPlan } from '../../../core/procedures/rollback/outcome.ts';
import type { RunProgress } from '../../../core/procedures/rollback/progress.ts';
import type { Step } from '../../../core/procedures/steps.ts';
import { rollbackToStop } from '../../../core/procedures/stopping.ts';
import { anyWork, controlPlaneNode, failuresOf, outline, progressAt, SEEDED, stepsOf, workOn } from './clusters.ts';

const CONTROLLERS = 'kube-controller-manager, kube-scheduler';

/** The leader, cp1, goes last. */
const clusterTo = (to: string) =>
  workOn([...['cp1', 'cp2', 'cp3'].map((name) => controlPlaneNode(name, { to }))], {
    to,
    leader: 'cp1',
    addons: ['kube-proxy', 'coredns'],
    staleImages: ['blue'],
    pools: [
      { name: 'blue', strategy: 'replace', waves: 2 },
      { name: 'green', strategy: 'in-place', waves: 1 },
    ],
  });
const NEW_MINOR = clusterTo('v1.34.3');

/** The way back from a step, less the two steps with which every way back ends. */
function after(failing: string, work = NEW_MINOR, policy: 'roll-back' | 'park' = 'roll-back') {
  const { steps, ...outcome } = rollbackAfterFailure(progressAt(work, outline(stepsOf(work)).indexOf(failing)), policy);
  expect(outline(steps.slice(-2))).toEqual(['restore-scaling', 'finish']);
  return { ...outcome, steps: outline(steps.slice(0, -2)) };
}

const wholeNode = (name: string) => [
  `leave-balancer ${name}`,
  `stop-api-server ${name}`,
  `upgrade-etcd ${name}`,
  `wait-for-hash ${name} etcd`,
  `swap-manifest ${name} kube-apiserver`,
  `wait-for-hash ${name} kube-apiserver`,
  `swap-manifest ${name} ${CONTROLLERS}`,
  `wait-for-hash ${name} ${CONTROLLERS}`,
  `refresh-kubelet ${name}`,
  `rejoin-balancer ${name}`,
  `wait-for-hash ${name} etcd, kube-apiserver, ${CONTROLLERS}`,
];

describe('a failure before the first swap', () => {
  it.each(['plan', 'prepull', 'snapshot', 'suspend-scaling'])('in %s blocks the run, with nothing to undo', (step) => {
    expect(after(step)).toEqual({ state: 'blocked', message: 'Nothing was changed.', steps: [] });
  });

  it('returns the node to the load balancer that it had left', () => {
    expect(after('leave-balancer cp2')).toMatchObject({ state: 'blocked', steps: ['rejoin-balancer cp2'] });
  });
});

describe('a failure in the control plane', () => {
  it('takes back every node touched, last first, and proves all its components healthy', () => {
    expect(after('wait-for-hash cp1 kube-apiserver')).toEqual({
      state: 'rolled-back',
      message: 'Every node that was touched is back as it was, and healthy.',
      steps: ['cp1', 'cp3', 'cp2'].flatMap(wholeNode),
    });
  });

  it('neither restarts an etcd member that it never touched, nor expects its manifest to be the planned one', () => {
    expect(after('stop-api-server cp2').steps).toEqual([
      ...wholeNode('cp2').filter((step) => !step.includes('etcd')),
      `wait-for-hash cp2 kube-apiserver, ${CONTROLLERS}`,
    ]);
  });

  it('returns an untouched node to service before it takes another out', () => {
    expect(after('leave-balancer cp3').steps).toEqual(['rejoin-balancer cp3', ...wholeNode('cp2')]);
  });

  it('puts back only the failing component, and parks, once every API server has served on a new minor', () => {
    expect(after(`wait-for-hash cp1 ${CONTROLLERS}`)).toEqual({
      state: 'parked',
      message: expect.stringMatching(/supports no way back.*Only what failed was put back/),
      steps: [
        'swap-manifest cp1 kube-scheduler',
        'wait-for-hash cp1 kube-scheduler',
        'refresh-kubelet cp1',
        'rejoin-balancer cp1',
        'wait-for-hash cp1 kube-scheduler',
      ],
    });
    expect(after('wait-for-mirrors')).toMatchObject({ state: 'parked', steps: [] });
  });

  it('puts back etcd and the withheld API server of a node that was on the new minor before the run', () => {
    const resumed = workOn([controlPlaneNode('cp1'), controlPlaneNode('cp2', { changing: ['etcd'] })]);
    expect(after('wait-for-hash cp2 etcd', resumed)).toMatchObject({
      state: 'parked',
      steps: expect.arrayContaining(['upgrade-etcd cp2', 'swap-manifest cp2 kube-apiserver', 'rejoin-balancer cp2']),
    });
  });

  it('takes back only the current node if the policy is to park', () => {
    expect(after('wait-for-hash cp3 kube-apiserver', NEW_MINOR, 'park')).toMatchObject({
      state: 'parked',
      steps: wholeNode('cp3'),
    });
  });

  it('goes all the way back from a new patch, however late it comes', () => {
    expect(after('wait-for-mirrors', clusterTo('v1.33.5'))).toMatchObject({
      state: 'rolled-back',
      steps: ['cp1', 'cp3', 'cp2'].flatMap(wholeNode),
    });
  });
});

describe('a later failure parks the run', () => {
  it.each([
    ['commit', ['restore-objects'], 'The configuration is as it was before'],
    ['upgrade-addon coredns', ['restore-objects coredns'], 'coredns is as it was before'],
    ['drain cp1', ['uncordon cp1'], 'cp1 is back in service'],
    ['upgrade-kubelet cp2', ['upgrade-kubelet cp2', 'rejoin-balancer cp2', 'uncordon cp2'], 'cp2 is back in service'],
    ['set-image blue', ['set-image blue'], 'No node is left half changed'],
    ['replace-pool blue', ['set-image blue', 'replace-pool blue', 'tidy-up'], 'No node is left half changed'],
    // The AMI has yielded a working node by now, so the group keeps it.
    ['upgrade-pool green', ['upgrade-pool green', 'tidy-up'], 'Those that were finished stay upgraded'],
    ['verify', [], 'none was undone'],
  ])('in %s, after going back by %j', (failing, steps, message) => {
    expect(after(failing)).toEqual({ state: 'parked', steps, message: expect.stringContaining(message) });
  });
});

describe('a failure while the control plane is replaced', () => {
  const nodes = ['cp1', 'cp2', 'cp3'].map((name) => controlPlaneNode(name));
  const work = workOn(nodes, {
    staleImages: ['group'],
    controlPlaneReplacements: nodes.map((old) => ({ pool: 'group', old, surge: true })),
  });

  it.each([
    ['join-member cp1', 'rolled-back', ['set-image group', 'discard-member group', 'restore-objects']],
    [
      'leave-balancer cp1',
      'rolled-back',
      ['rejoin-balancer cp1', 'uncordon cp1', 'set-image group', 'discard-member group', 'restore-objects'],
    ],
    ['remove-member cp1', 'parked', ['remove-member cp1', 'retire-member cp1']],
    ['join-member cp2', 'parked', ['discard-member group']],
  ])('in %s ends as %s, by %j', (failing, state, steps) =>
    expect(after(failing, work)).toMatchObject({ state, steps }),
  );
});

const WRECKS = fc.sample(anyWork, SEEDED).flatMap(failuresOf);

type Way = (progress: ReturnType<typeof progressAt>) => RollbackPlan;
/** A stop is made only where the current step can be dropped. Anywhere else the step can only fail. */
const stopping =
  (stop: 'interruption' | 'abort' | 'rollback'): Way =>
  (progress) =>
    ['control-plane', 'self-hosted'].includes(progress.currentStep.phase) ||
    (stop !== 'rollback' &&
      ['drain', 'check-health', 'launch-member', 'replace-pool', 'upgrade-pool'].includes(progress.currentStep.kind))
      ? rollbackToStop(stop, progress)
      : rollbackAfterFailure(progress, 'roll-back');

describe.each<[string, Way]>([
  ['fails', (progress) => rollbackAfterFailure(progress, 'roll-back')],
  ['fails under the policy to park', (progress) => rollbackAfterFailure(progress, 'park')],
  ['loses its execution', stopping('interruption')],
  ['is aborted', stopping('abort')],
  ['is rolled back', stopping('rollback')],
])('whichever step of whichever cluster %s', (_, way) => {
  function never(faults: (progress: RunProgress, back: RollbackPlan) => unknown[]) {
    const found = WRECKS.flatMap((progress) => faults(progress, way(progress)).map((fault) => ({ progress, fault })));
    expect(found[0]).toBeUndefined();
  }
  const on = (instanceId: string, steps: Step[]) => steps.filter(({ node }) => node?.instanceId === instanceId);
  const isRetired = (instanceId: string, steps: Step[]) =>
    on(instanceId, steps).some(({ kind }) => kind === 'retire-member');
  const isPutBack = ({ instanceId, component }: RunProgress['swaps'][number], steps: Step[]) =>
    steps.some(({ kind, components }) => kind === 'roll-daemon-set' && components?.includes(component)) ||
    on(instanceId, steps).some(({ kind, components }) =>
      component === 'etcd' ? kind === 'upgrade-etcd' : kind === 'swap-manifest' && components?.includes(component),
    );

  it('no node is left out of its load balancer', () => {
    never(({ nodes }, { steps }) =>
      nodes.filter(({ instanceId, outOfService }) => {
        const last = on(instanceId, steps).findLast(({ kind }) => kind.endsWith('-balancer'));
        return last ? last.kind === 'leave-balancer' : outOfService && !isRetired(instanceId, steps);
      }),
    );
  });

  it('no node is left with a stand-in', () => {
    never(({ nodes }, { steps }) =>
      nodes.flatMap(({ instanceId, standIns = [] }) =>
        KUBERNETES_COMPONENTS.filter((component) => {
          const last = on(instanceId, steps).findLast(
            ({ kind, components }) => /stand-in|revive/.test(kind) && components?.includes(component),
          );
          return last ? last.kind !== 'dismiss-stand-in' : standIns.includes(component);
        }),
      ),
    );
  });

  it('a member that moved to TLS goes back if and only if its API server does', () => {
    never(({ nodes, swaps }, { steps }) =>
      swaps.filter((swap) => {
        const { securing } = nodes.find(({ instanceId }) => instanceId === swap.instanceId)?.controlPlane?.etcd ?? {};
        return (
          securing &&
          swap.component === 'etcd' &&
          isPutBack(swap, steps) !== isPutBack({ ...swap, component: 'kube-apiserver' }, steps)
        );
      }),
    );
  });

  it('a run that ends blocked or rolled back leaves no manifest changed', () => {
    never(({ swaps }, { state, steps }) =>
      state === 'parked' || state === 'aborted' ? [] : swaps.filter((swap) => !isPutBack(swap, steps)),
    );
  });

  it('no node is left cordoned, unless it was being retired', () => {
    never(({ nodes }, { steps }) =>
      nodes.filter(
        ({ instanceId, cordoned }) =>
          cordoned && !isRetired(instanceId, steps) && !on(instanceId, steps).some(({ kind }) => kind === 'uncordon'),
      ),
    );
  });

  it('no turn is left open, and no taint', () => {
    never(({ poolRollouts = [], needsCleanup }, { steps }) => [
      ...poolRollouts.filter(
        ({ pool, turns }) => turns.length > 0 && !steps.some((step) => step.pool === pool && step.kind !== 'set-image'),
      ),
      ...(needsCleanup && !steps.some(({ kind }) => kind === 'tidy-up') && steps.length > 2 ? ['tainted'] : []),
    ]);
  });

  it('no manifest is left withheld or unproven', () => {
    never(({ swaps }, { steps }) => swaps.filter((swap) => !swap.hashAfter && !isPutBack(swap, steps)));
  });
});
