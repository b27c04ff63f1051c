/** What the plan says of manifests and kubelet configurations that are not as kubeadm generates them. */
import { describe, expect, it } from 'vitest';
import type { Manifest } from '../../../core/kubeadm/manifest.ts';
import { checkHandEdits } from '../../../lambdas/plan/checks/hand-edits.ts';
import { kubeletEdits, manifestEdits } from '../../../lambdas/plan/facts/hand-edits.ts';
import { blocker, checking, manifest, overridable, warning } from './findings.ts';

const found = checking(checkHandEdits, { controlPlane: [], kubelets: [] });

describe("an API server's manifest", () => {
  const SUBJECT = 'cp1/kube-apiserver';
  const only = (pod: Manifest) => ({ 'kube-apiserver': pod }) as never;

  /** `generated` is what kubeadm makes of its configuration, and `next` what it renders once edits have been kept. */
  function comparing(
    live: Manifest,
    { generated = manifest(), next = undefined as Manifest | undefined, intent = {}, node = {} } = {},
  ) {
    const edited = manifestEdits({ intent } as never, 'cp1', only(live), only(generated), only(generated));
    return found({ controlPlane: [{ name: 'cp1', live: only(live), next: only(next ?? generated), edited, ...node }] });
  }
  const AUDITING = manifest(['--audit-log-maxage=30']);

  it('is fine if it is as kubeadm generates it', () => {
    expect(comparing(AUDITING, { generated: AUDITING })).toEqual([]);
  });

  it('blocks if it has a flag that the upgrade would lose, and only gets a warning once that is dropped', () => {
    const said = [
      ['would lose it', '- --audit-log-maxage=30'],
      [`--keep ${SUBJECT}`, `--drop ${SUBJECT}`],
    ] as [string[], string[]];
    expect(comparing(AUDITING)).toEqual([blocker(`hand-edit:${SUBJECT}`, ...said)]);
    expect(comparing(AUDITING, { intent: { drop: [SUBJECT] } })).toEqual([warning(`hand-edit:${SUBJECT}`, ...said)]);
  });

  it('is fine if the flag is to be kept, and kubeadm renders it', () => {
    expect(comparing(AUDITING, { intent: { keep: [SUBJECT] }, next: AUDITING })).toEqual([]);
  });

  it("blocks if an image of somebody's own is to be kept, which kubeadm does not render", () => {
    const live = manifest([], { image: 'example.com/patched-apiserver:v1.33.4' });
    expect(comparing(live, { intent: { keep: [SUBJECT] } })).toEqual([
      blocker(
        `edit-cannot-be-kept:${SUBJECT}`,
        'the image: "example.com/patched-apiserver"',
        "through the request's configuration",
      ),
    ]);
  });

  it('blocks if it lacks a flag that kubeadm-config has, and only gets a warning once that is accepted', () => {
    const expected = overridable(
      `configuration-pending:${SUBJECT}`,
      ['would add it', '- --audit-log-maxage=30'],
      `--drop ${SUBJECT}`,
    );
    expect(comparing(manifest(), { generated: AUDITING })).toEqual([expected]);
    expect(comparing(manifest(), { generated: AUDITING, intent: { drop: [SUBJECT] } })).toEqual([
      { ...expected, severity: 'warning' },
    ]);
  });

  it('blocks if there was no kubeadm of the present version to compare it with, and says why', () => {
    const whyNotCompared = 'kubeadm v1.33.4 could not be downloaded.';
    expect(comparing(manifest(), { node: { whyNotCompared } })).toEqual([
      overridable('hand-edits-unchecked:cp1', ['would be lost', whyNotCompared], 'compare the files yourself'),
    ]);
  });
});

describe("a kubelet's configuration", () => {
  const GENERATED = 'cgroupDriver: systemd\nmaxPods: 58\n';
  const FILE = '/var/lib/kubelet/config.yaml';
  const comparing = (liveConfig?: string) => {
    const { edited } = kubeletEdits({ name: 'w1', liveConfig, generatedConfig: GENERATED } as never, {}) ?? {};
    return found({ kubelets: [{ name: 'w1', edited }] });
  };

  it('is fine if it has the settings of the ConfigMap, in any order', () => {
    expect(comparing('maxPods: 58\ncgroupDriver: systemd\n')).toEqual([]);
  });

  it('blocks if a setting has another value', () => {
    expect(comparing('cgroupDriver: systemd\nmaxPods: 200\n')).toEqual([
      blocker('hand-edit:w1/kubelet', [FILE, '- maxPods: 200'], ['--keep w1/kubelet', '--drop w1/kubelet']),
    ]);
  });

  it('blocks if it lacks a setting that the upgrade would add', () => {
    expect(comparing('cgroupDriver: systemd\n')).toEqual([
      overridable('configuration-pending:w1/kubelet', [FILE, '- maxPods: 58'], '--drop w1/kubelet'),
    ]);
  });

  it('blocks if the node has no such file to compare', () => {
    expect(comparing(undefined)).toEqual([
      overridable('hand-edits-unchecked:w1/kubelet', `no ${FILE}`, 'compare the files yourself'),
    ]);
  });
});
