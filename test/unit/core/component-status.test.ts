import { describe, expect, it } from 'vitest';
import {
  type ComponentStatus,
  judgeComponentStatus,
  whyMirrorPodDiffers,
} from '../../../core/policy/component-status.ts';
import { expectationFor } from '../../../core/policy/expectation.ts';
import type { Swap } from '../../../core/run/records.ts';
import { controlPlaneNode, NEW, OLD } from './clusters.ts';

const IMAGE = `registry.k8s.io/kube-apiserver:${NEW}`;
const VERIFIED = { state: 'verified' };
const node = controlPlaneNode('cp1');
const swap: Swap = { instanceId: node.instanceId, component: 'kube-apiserver', backup: '', hashBefore: 'old' };

const running = (version: string, hash: string, more: Partial<ComponentStatus> = {}): ComponentStatus => ({
  manifest: `kube-apiserver ${version}`,
  hash,
  version: `Kubernetes ${version}`,
  healthy: true,
  crashing: false,
  log: '',
  ...more,
});

describe('the status that a node reports', () => {
  const forward = expectationFor(node, 'kube-apiserver', 'forward', swap);

  it('verifies a healthy pod with a new hash, whose program is of the target version', () => {
    expect(judgeComponentStatus(forward, running(NEW, 'new'))).toEqual(VERIFIED);
  });

  it.each([
    [{ manifest: '' }, 'no manifest'],
    [{ manifest: 'edited', crashing: true }, 'another manifest in place'],
    [{ hash: '', log: 'ErrImagePull' }, 'no process. Its last log lines:\nErrImagePull'],
    [{ hash: 'old' }, 'the old pod, with hash old'],
    [{ healthy: false }, 'pod new failing its health check'],
    [{ version: 'Kubernetes v1.33.4' }, 'a program that says "Kubernetes v1.33.4"'],
  ])('keeps waiting on %j, and says what it expected and what it saw', (seen, saw) => {
    expect(judgeComponentStatus(forward, running(NEW, 'new', seen))).toEqual({
      state: 'pending',
      reason: `expected a healthy pod running ${IMAGE}, and saw ${saw}`,
    });
  });

  it('keeps waiting if the node reports nothing', () => {
    expect(judgeComponentStatus(forward, undefined).state).toBe('pending');
  });

  it('tells a component that exits at start from one that is slow, and quotes its log', () => {
    const exiting = running(NEW, '', { healthy: false, crashing: true, log: 'unknown flag: --cloud-provider' });
    expect(judgeComponentStatus(forward, exiting)).toEqual({
      state: 'crashing',
      reason: `${IMAGE} keeps exiting. Its last log lines:\nunknown flag: --cloud-provider`,
    });
  });

  it('does not wait for a new hash where the manifest does not change', () => {
    const unchanged = controlPlaneNode('cp1', { changing: ['etcd'] });
    const expected = expectationFor(unchanged, 'kube-apiserver', 'forward', swap);
    expect(judgeComponentStatus(expected, running(NEW, 'old'))).toEqual(VERIFIED);
  });

  it('wants the old pod in a rollback, old hash and all', () => {
    const back = expectationFor(node, 'kube-apiserver', 'back', swap);
    expect(judgeComponentStatus(back, running(OLD, 'old'))).toEqual(VERIFIED);
    expect(judgeComponentStatus(back, running(NEW, 'new')).state).toBe('pending');
  });

  it('wants the new etcd in a rollback if that has to stay', () => {
    const imageIf = (stays: boolean) =>
      expectationFor(node, 'etcd', 'back', { ...swap, component: 'etcd', stays }).image;
    expect([imageIf(false), imageIf(true)]).toEqual(['registry.k8s.io/etcd:3.5.21-0', 'registry.k8s.io/etcd:3.5.32-0']);
  });
});

describe('the mirror pod', () => {
  const expected = { hash: 'new', image: IMAGE };

  it("agrees when it is Ready with the node's hash and image", () => {
    expect(whyMirrorPodDiffers(expected, { ...expected, ready: true })).toBeUndefined();
  });

  it.each([
    ["only the old pod's status has changed", { hash: 'old', image: IMAGE, ready: true }, 'hash old'],
    ['it runs another image', { hash: 'new', image: 'other:1', ready: true }, 'a pod running other:1'],
    ['it is not Ready', { ...expected, ready: false }, 'a pod that is not Ready'],
    ['there is none, which is no crash', undefined, 'none: the component runs, but is not mirrored'],
  ])('disagrees when %s', (_, mirror, saw) => {
    expect(whyMirrorPodDiffers(expected, mirror)).toBe(`expected a Ready mirror pod with hash new, and saw ${saw}`);
  });
});
