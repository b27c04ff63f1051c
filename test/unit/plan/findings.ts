/** For tests of what the plan reports: the facts that a check is given, and what it is to say of them. */
import { expect } from 'vitest';
import { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { applyOverrides, type Finding } from '../../../core/api/findings.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import { NEW } from '../core/clusters.ts';
import { apiServer } from '../core/pods.ts';

export const settingsWith = (more: object = {}) => ClusterSettings.parse({ kubeconfigSecret: 'kubeconfig', ...more });

const UPGRADE = { cluster: 'production', to: NEW, intent: { to: NEW }, settings: settingsWith() };

export const shown = ({ id, severity, overridable = false, message, remedy }: Finding) => ({
  id,
  severity,
  overridable,
  message,
  remedy,
});

/** What a check finds in an upgrade of "production" with these facts, some of which each call may replace. */
export const checking =
  (check: (facts: never) => Iterable<Finding>, facts: object = {}) =>
  (change: object = {}) =>
    applyOverrides([...check({ ...UPGRADE, ...facts, ...change } as never)]).map(shown);

type Phrases = string | string[];

/** A text that has each of these, in this order. */
function naming(phrases: Phrases) {
  const literal = [phrases].flat().map((each) => each.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return expect.stringMatching(new RegExp(literal.join('.*'), 's'));
}

const ofKind =
  (severity: Finding['severity'], overridable: boolean) => (id: string, message: Phrases, remedy: Phrases) => ({
    id,
    severity,
    overridable,
    message: naming(message),
    remedy: naming(remedy),
  });

export const blocker = ofKind('blocker', false);
export const overridable = ofKind('blocker', true);
export const warning = ofKind('warning', false);

export const manifest = (...pod: Parameters<typeof apiServer>) => readManifest(JSON.stringify(apiServer(...pod)));

/** A member on cp1 as kubeadm sets it up, with more flags. */
export const etcdManifest = (tag = '3.5.21-0', flags: string[] = []) =>
  manifest([], {
    name: 'etcd',
    image: `registry.k8s.io/etcd:${tag}`,
    command: [
      'etcd',
      '--name=cp1',
      '--advertise-client-urls=https://10.0.0.1:2379',
      '--initial-advertise-peer-urls=https://10.0.0.1:2380',
      ...flags,
    ],
  });
