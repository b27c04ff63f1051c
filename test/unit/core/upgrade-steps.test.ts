import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Step, StepKind } from '../../../core/procedures/steps.ts';
import type { UpgradeWork } from '../../../core/procedures/upgrade-facts.ts';
import { anyWork, controlPlaneNode, NEW, outline, SEEDED, upgradeSteps, worker, workOn } from './clusters.ts';

const upToDate = (name: string) => controlPlaneNode(name, { changing: [], kubelet: NEW });
const nodesAt = (kind: StepKind, work: UpgradeWork) =>
  upgradeSteps(work).flatMap((step) => (step.kind === kind ? step.node?.name : []));
/** What lies between the preparations and the wrap-up. */
const changesOf = (work: UpgradeWork) =>
  outline(upgradeSteps(work).filter(({ phase }) => !['prepare', 'wrap-up'].includes(phase)));

describe('a route', () => {
  it('prepares, swaps the control plane, commits, and only then touches add-ons, AMIs and kubelets', () => {
    const pools = [
      { name: 'blue', strategy: 'replace', waves: 2 },
      { name: 'green', strategy: 'in-place', waves: 1 },
    ] as const;
    const work = workOn([controlPlaneNode('cp3')], {
      addons: ['kube-proxy'],
      staleImages: ['blue'],
      pools: [...pools],
    });
    expect(outline(upgradeSteps(work))).toEqual([
      'prepull',
      'snapshot',
      'suspend-scaling',
      'leave-balancer cp3',
      'stop-api-server cp3',
      'snapshot-member cp3',
      'upgrade-etcd cp3',
      'wait-for-hash cp3 etcd',
      'swap-manifest cp3 kube-apiserver',
      'wait-for-hash cp3 kube-apiserver',
      'swap-manifest cp3 kube-controller-manager, kube-scheduler',
      'wait-for-hash cp3 kube-controller-manager, kube-scheduler',
      'refresh-kubelet cp3',
      'rejoin-balancer cp3',
      'check-health',
      'wait-for-mirrors',
      'commit',
      'upgrade-addon kube-proxy',
      'drain cp3',
      'leave-balancer cp3',
      'upgrade-kubelet cp3',
      'rejoin-balancer cp3',
      'uncordon cp3',
      'check-health',
      'set-image blue',
      'replace-pool blue',
      'upgrade-pool green',
      'tidy-up',
      'verify',
      'restore-scaling',
      'finish',
    ]);
  });

  it("changes etcd's followers first, the oldest first, and its leader last", () => {
    const nodes = ['cp3', 'cp1', 'cp2'].map((name) => controlPlaneNode(name));
    expect(nodesAt('upgrade-etcd', workOn(nodes, { leader: 'cp1' }))).toEqual(['cp2', 'cp3', 'cp1']);
  });

  it('drains the oldest control-plane node first, whatever its name', () => {
    expect(nodesAt('drain', workOn([controlPlaneNode('a9'), controlPlaneNode('z8')]))).toEqual(['z8', 'a9']);
  });

  it.each([
    [
      true,
      [
        'launch-member cp1',
        'join-member cp1',
        'await-member cp1',
        'drain cp1',
        'leave-balancer cp1',
        'remove-member cp1',
        'retire-member cp1',
      ],
    ],
    [
      false,
      [
        'drain cp1',
        'leave-balancer cp1',
        'remove-member cp1',
        'retire-member cp1',
        'launch-member group',
        'join-member group',
        'await-member group',
      ],
    ],
  ])('replaces a control-plane node with surge %s between the configuration and the add-ons', (surge, steps) => {
    const old = controlPlaneNode('cp1');
    const work = workOn([old], {
      addons: ['coredns'],
      staleImages: ['group'],
      controlPlaneReplacements: [{ pool: 'group', old, surge }],
    });
    expect(changesOf(work)).toEqual([
      'commit',
      'set-image group',
      ...steps,
      'check-health',
      'upgrade-addon coredns',
      'tidy-up',
    ]);
  });

  it('keeps the API server in service when only a controller changes', () => {
    expect(changesOf(workOn([controlPlaneNode('cp1', { changing: ['kube-scheduler'], kubelet: NEW })]))).toEqual([
      'swap-manifest cp1 kube-scheduler',
      'wait-for-hash cp1 kube-scheduler',
      'refresh-kubelet cp1',
      'check-health',
      'wait-for-mirrors',
      'commit',
    ]);
  });

  it('leaves etcd running where its manifest does not change', () => {
    const nodes = [controlPlaneNode('cp1', { changing: ['kube-apiserver'] }), controlPlaneNode('cp2')];
    expect(nodesAt('upgrade-etcd', workOn(nodes))).toEqual(['cp2']);
  });

  it('does only what an earlier run left undone', () => {
    const pools = ['blue', 'green'].map((name, waves) => ({ name, waves, strategy: 'replace' as const }));
    expect(changesOf(workOn([upToDate('cp1')], { pools }))).toEqual(['commit', 'replace-pool green', 'tidy-up']);
    expect(changesOf(workOn([upToDate('cp1')], { configurationChanges: true }))).toEqual(['commit']);
  });

  it('is empty, with not even a snapshot, for a cluster at the target', () => {
    expect(outline(upgradeSteps(workOn([upToDate('cp1'), worker('w1', { kubelet: `${NEW}+vendor` })])))).toEqual([
      'finish',
    ]);
  });
});

describe('the route of any cluster', () => {
  const always = (holds: (steps: Step[], work: UpgradeWork) => void) =>
    fc.assert(
      fc.property(anyWork, (work) => holds(upgradeSteps(work), work)),
      SEEDED,
    );

  it('has one control-plane node out of service at a time, and stops nothing on a node that serves', () =>
    always((steps) => {
      let out: string | undefined;
      for (const { kind, node, components } of steps) {
        if (kind.endsWith('-stand-in') && components?.includes('kube-apiserver')) expect(out).toBe(node?.name);
        if (kind === 'leave-balancer') expect(out).toBeUndefined();
        if (['stop-api-server', 'upgrade-etcd', 'rejoin-balancer'].includes(kind)) expect(out).toBe(node?.name);
        if (kind === 'retire-member') out = undefined;
        if (kind.endsWith('-balancer')) out = kind === 'leave-balancer' ? node?.name : undefined;
      }
      expect(out).toBeUndefined();
    }));

  it('keeps to the skew policy: an API server before its controllers, and all of them before any kubelet or add-on', () =>
    always((steps) => {
      for (const [index, { kind, node, components }] of steps.entries()) {
        if (kind !== 'swap-manifest' || !components?.includes('kube-apiserver')) continue;
        const earlier = steps.slice(0, index);
        expect(earlier.filter(({ phase }) => phase === 'cluster' || phase === 'node')).toEqual([]);
        expect(earlier.filter((step) => step.kind === kind && step.node?.name === node?.name)).toEqual([]);
      }
    }));

  it("rolls no API server's DaemonSet, and no lone one, without a stand-in on every node, and leaves none", () =>
    always((steps, { nodes }) => {
      const standing = new Set<string | undefined>();
      for (const { kind, node, components } of steps) {
        if (kind === 'raise-stand-in' || kind === 'revive-api-server') standing.add(node?.name);
        if (kind === 'dismiss-stand-in') standing.delete(node?.name);
        if (kind === 'roll-daemon-set' && (nodes.length === 1 || components?.includes('kube-apiserver')))
          expect(standing.size).toBe(nodes.length);
      }
      expect(standing.size).toBe(0);
    }));

  it('has no step for an external etcd, and issues certificates before any member moves to TLS', () =>
    always((steps, { nodes }) => {
      const kinds = steps.map(({ kind }) => kind);
      const members = nodes.flatMap(({ controlPlane }) => controlPlane?.etcd ?? []);
      if (members.length === 0) expect(outline(steps).join()).not.toMatch(/etcd|-member|peer|certificates/);
      if (members.some(({ securing }) => securing))
        expect(kinds.slice(0, kinds.indexOf('upgrade-etcd'))).toContain('issue-certificates');
    }));

  it('takes a snapshot before any change, and drains a node before its kubelet changes or it is retired', () =>
    always((steps, { noSnapshot }) => {
      for (const [index, { kind, phase, node }] of steps.entries()) {
        const earlier = outline(steps.slice(0, index));
        if (phase !== 'prepare' && phase !== 'wrap-up' && !noSnapshot) expect(earlier).toContain('snapshot');
        if (kind === 'upgrade-kubelet' || (kind === 'remove-member' && node?.name !== 'dead'))
          expect(earlier).toContain(`drain ${node?.name}`);
      }
    }));
});
