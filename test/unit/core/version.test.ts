import { describe, expect, it } from 'vitest';
import {
  compareVersions,
  EtcdImageTag,
  KubernetesVersion,
  minorsBetween,
  sameVersion,
  tagOf,
} from '../../../core/policy/version.ts';

describe('versions', () => {
  it('are ordered by number, not as text', () => {
    const sorted = ['v1.9.11', 'v1.33.4', 'v1.33.10', 'v1.34.0', 'v2.0.0'];
    expect(sorted.toReversed().sort(compareVersions)).toEqual(sorted);
  });

  it("are the same whatever surrounds them, etcd's -0 included", () => {
    expect(sameVersion('3.5.21-0', 'etcd Version: 3.5.21')).toBe(true);
    expect(sameVersion('v1.34.3+vendor.1', 'Kubernetes v1.34.3')).toBe(true);
    expect(sameVersion('3.5.21-0', '3.5.2-0')).toBe(false);
  });

  it('are neither older, newer nor the same when one is unreadable', () => {
    expect(compareVersions('latest', 'v1.34.3')).toBeNaN();
    expect(minorsBetween('v1.34.3', '')).toBeNaN();
    expect(sameVersion('latest', 'latest')).toBe(false);
  });

  it('are minors apart whatever their patches, and never next to another major', () => {
    expect(minorsBetween('v1.33.9', 'v1.34.0')).toBe(1);
    expect(minorsBetween('v1.34.0', 'v1.32.9')).toBe(-2);
    expect(minorsBetween('3.6.5-0', '4.0.0')).toBeGreaterThan(1);
  });
});

it.each([
  ['registry.k8s.io/etcd:3.5.21-0', '3.5.21-0'],
  ['mirror.test:5000/kube-apiserver:v1.34.3@sha256:0a1b', 'v1.34.3'],
  ['mirror.test:5000/kube-apiserver', ''],
  ['registry.k8s.io/kube-apiserver@sha256:0a1b', ''],
])('the tag of %s is "%s"', (image, tag) => {
  expect(tagOf(image)).toBe(tag);
});

describe('a requested version', () => {
  it.each(['v1.34.3', '1.34.3', 'V1.34.3', ' v1.34.3\n'])('may be written %j', (text) => {
    expect(KubernetesVersion.parse(text)).toBe('v1.34.3');
  });

  it.each(['', 'latest', 'v1.34', 'v1.34.03', 'v2.0.0', 'v1.34.3-rc.1', "v1.34.3'", 1.34])('may not be %j', (input) => {
    expect(KubernetesVersion.safeParse(input).error?.issues[0]?.message).toBe(
      `${JSON.stringify(input)} is not a full Kubernetes version, such as v1.34.3`,
    );
  });
});

it('takes as an etcd tag a version with a suffix, and nothing that could name another image', () => {
  const tags = ['3.5.21-0', 'v3.6.5', 'latest', '3.5', '3.5.21/other', '3.5.21@sha256:0a1b', '3.5.21\n'];
  expect(tags.filter((tag) => EtcdImageTag.safeParse(tag).success)).toEqual(['3.5.21-0', 'v3.6.5']);
});
