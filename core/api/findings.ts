import * as z from 'zod';

/** Every finding code with its severity. A request can override an `overridable` blocker by its id. */
export const FINDINGS = {
  'cluster-locked': 'blocker',
  'cannot-plan': 'blocker',
  'api-unreachable': 'blocker',
  'wrong-cluster': 'blocker',
  'plan-stale': 'blocker',
  'cluster-held': 'warning',
  'left-for-later': 'warning',
  'hook-unavailable': 'blocker',
  'cannot-roll-back': 'blocker',
  'version-taken-back': 'blocker',
  'override-unused': 'warning',
  'more-findings': 'warning',

  downgrade: 'blocker',
  'skipped-minor': 'blocker',
  'target-too-old': 'blocker',
  'version-skew': 'blocker',
  'version-unknown': 'blocker',
  'target-untested': 'warning',
  'hop-unavailable': 'blocker',
  'not-reversible': 'blocker',
  'emulation-stays': 'blocker',

  'hand-edit': 'blocker',
  'edit-cannot-be-kept': 'blocker',
  'hand-edits-unchecked': 'overridable',
  'configuration-pending': 'overridable',
  'edit-kept': 'warning',
  'edits-unknown': 'warning',
  'addon-image-edited': 'overridable',
  'rbac-removed': 'overridable',
  'join-may-need-rbac': 'warning',
  'kubelet-config-drift': 'warning',
  'patches-missing': 'blocker',
  'duplicate-manifest': 'overridable',
  'kubelet-config-missing': 'blocker',
  'kubeadm-config-outdated': 'blocker',
  'manifest-too-large': 'blocker',
  'addon-managed-elsewhere': 'warning',
  'object-refused': 'overridable',

  'configuration-not-allowed': 'blocker',
  'configuration-overruled': 'blocker',
  'kubelet-setting-unknown': 'blocker',
  'flag-stays': 'warning',
  'storage-changes': 'overridable',
  'file-missing': 'overridable',
  'certificate-names-lost': 'overridable',
  'certificate-cannot-be-issued': 'blocker',

  'flag-rejected': 'overridable',
  'admission-plugin-unknown': 'overridable',
  'probe-hung': 'overridable',
  'image-unavailable': 'blocker',
  'image-needs-credentials': 'warning',
  'removed-api': 'overridable',
  'webhook-down': 'overridable',
  'webhook-matches-everything': 'warning',
  'webhook-on-one-node': 'warning',
  'aggregated-api-unavailable': 'warning',

  'component-would-not-start': 'overridable',
  'object-unreadable': 'overridable',
  'object-already-unreadable': 'overridable',
  'resource-not-served': 'overridable',
  'objects-orphaned': 'warning',
  'pod-template-rejected': 'overridable',
  'pod-template-warning': 'warning',
  'rollback-not-rehearsed': 'overridable',
  'downgrade-unsupported': 'warning',

  'control-plane-mixed': 'blocker',
  'self-hosted-pods-differ': 'blocker',
  'shape-unsupported': 'blocker',
  'component-unhealthy': 'blocker',
  'mirror-pod-stale': 'blocker',
  'admin-conf-forbidden': 'overridable',
  'addon-unhealthy': 'overridable',
  'addon-rollout-held': 'warning',
  'addon-unsupported': 'warning',
  'target-unhealthy': 'blocker',
  'no-target-groups': 'warning',
  'no-auto-scaling-access': 'warning',
  'cannot-forward': 'warning',
  'no-shutdown-delay': 'warning',
  'zone-without-target': 'warning',
  'short-deregistration-delay': 'warning',
  'ipv4-required': 'blocker',
  'api-downtime': 'warning',

  'etcd-member-unhealthy': 'blocker',
  'etcd-member-without-node': 'blocker',
  'etcd-learner': 'blocker',
  'etcd-alarm': 'blocker',
  'etcd-quota': 'overridable',
  'etcd-nearing-quota': 'warning',
  'etcd-downgrade': 'blocker',
  'etcd-skipped-minor': 'blocker',

  'etcd-identity': 'blocker',
  'etcd-cannot-restore': 'overridable',
  'etcd-too-old': 'overridable',
  'etcd-pinned': 'warning',
  'etcd-moves-to-tls': 'warning',
  'etcd-san-unusable': 'warning',
  'external-etcd-too-old': 'overridable',
  'external-etcd-no-snapshot': 'overridable',

  'node-without-instance': 'blocker',
  'node-shares-instance': 'blocker',
  'node-not-ready': 'blocker',
  'worker-down': 'warning',
  'node-name-changes': 'overridable',
  'static-pod-refused': 'overridable',
  'agent-offline': 'blocker',
  'node-unexamined': 'blocker',
  'tool-missing': 'blocker',
  'clock-skew': 'blocker',
  'disk-full': 'overridable',
  'cgroup-v1': 'blocker',
  'selinux-mount': 'warning',
  'read-only-file-system': 'blocker',
  'noexec-file-system': 'blocker',
  'cannot-upgrade-in-place': 'blocker',
  'package-unavailable': 'overridable',
  'binaries-unavailable': 'overridable',
  'container-runtime-unsupported': 'overridable',
  'container-runtime-old': 'warning',
  'container-runtime-too-old': 'overridable',
  'foreign-control-plane': 'blocker',
  'foreign-nodes': 'overridable',
  'certificate-expiring': 'warning',
  'certificate-expired': 'overridable',
  'ca-key-missing': 'warning',
  'certificates-in-secrets': 'warning',
  'worker-in-no-pool': 'warning',
  'system-pod-unhealthy': 'overridable',
  'gate-red': 'blocker',

  'node-in-two-pools': 'blocker',
  'pool-empty': 'warning',
  'pool-unknown': 'blocker',
  'pool-cannot-move': 'blocker',
  'no-surge': 'warning',
  'surge-needed': 'blocker',
  'endpoint-is-a-node': 'blocker',
  'endpoint-may-not-follow': 'overridable',
  'control-plane-without-group': 'blocker',
  'control-plane-node-dead': 'overridable',

  'instance-refresh': 'blocker',
  'group-missing': 'blocker',
  'warm-pool': 'overridable',
  'cannot-launch': 'blocker',
  'launch-refused': 'overridable',
  'launch-hook': 'overridable',
  'capacity-reservation': 'overridable',
  'group-not-tagged': 'blocker',
  'group-without-template': 'blocker',
  'ami-not-named': 'overridable',
  'template-shared': 'overridable',
  'ami-untrusted': 'blocker',
  'pool-follows-template': 'blocker',
  'ami-not-applied': 'warning',
  'ami-decides-patch': 'warning',
  'ami-unavailable': 'blocker',
  'ami-from-parameter': 'blocker',

  'budget-allows-no-eviction': 'overridable',
  'budget-exhausted': 'warning',
  'budget-of-operator': 'warning',
  'budgets-overlap': 'overridable',
  'pod-without-controller': 'overridable',
  'local-volume': 'overridable',
  'local-data': 'warning',
  'host-path-data': 'overridable',
  'daemon-set-host-path': 'warning',
  'pod-not-to-be-disrupted': 'overridable',
  'job-holds-drain': 'warning',
  'instance-protected': 'overridable',
  'instance-on-standby': 'overridable',
} as const satisfies Record<string, 'blocker' | 'overridable' | 'warning'>;
export type FindingCode = keyof typeof FINDINGS;

export const Finding = z.object({
  /** CODE:SUBJECT, which is unique within a plan. */
  id: z.string(),
  code: z.string(),
  severity: z.enum(['blocker', 'warning']),
  subject: z.string(),
  message: z.string(),
  remedy: z.string(),
  overridable: z.boolean().optional(),
  /** The finding was a blocker, and the request has overridden it. */
  overridden: z.boolean().optional(),
});
export type Finding = z.infer<typeof Finding>;

export const finding = (code: FindingCode, subject: string, message: string, remedy: string): Finding => ({
  id: `${code}:${subject}`,
  code,
  severity: FINDINGS[code] === 'warning' ? 'warning' : 'blocker',
  subject,
  message,
  remedy,
  overridable: FINDINGS[code] === 'overridable' || undefined,
});

/** Thrown for a blocker that keeps the plan from gathering any more facts. */
export class FatalFinding extends Error {
  constructor(readonly found: Finding) {
    super(found.message);
  }
}

export const asOverridden = (blocker: Finding): Finding => ({ ...blocker, severity: 'warning', overridden: true });

export const blockersIn = (findings: Finding[]) => findings.filter(({ severity }) => severity === 'blocker');

/** Lists names for a message, such as "a, b, c and 4 more". */
export function listNames(names: string[], limit = 5) {
  const sorted = [...new Set(names)].sort();
  return sorted.slice(0, limit).join(', ') + (sorted.length > limit ? ` and ${sorted.length - limit} more` : '');
}

/** The names of nodes or pods for a message, such as "w1, w2 and 4 more". */
export function namesOf(items: { name: string }[], most?: number) {
  const names = items.map(({ name }) => name);
  return listNames(names, most);
}

/** Merges findings that share an id, turns overridden blockers into warnings, and sorts blockers first. */
export function applyOverrides(findings: Finding[], overrides: string[] = []) {
  const byId = new Map<string, Finding>();
  const joined = (a: string, b: string) => (a.split('\n').includes(b) ? a : `${a}\n${b}`);
  for (const each of findings) {
    const { message, remedy } = byId.get(each.id) ?? each;
    byId.set(each.id, {
      ...each,
      message: message === each.message ? message : joined(message, each.message),
      remedy: joined(remedy, each.remedy),
    });
  }
  const merged = [...byId.values()].map((each) => {
    if (!overrides.includes(each.id) || each.severity === 'warning') return each;
    return each.overridable ? asOverridden(each) : { ...each, remedy: `${each.remedy} This cannot be overridden.` };
  });
  return merged.sort((a, b) => a.severity.localeCompare(b.severity));
}

const MAX_PER_CODE = 100;

/** Limits the findings per code, so a large plan can be stored and read. Blockers must be sorted first. */
export function capFindings(findings: Finding[]) {
  const counts = new Map<string, number>();
  const shown = findings.filter(({ code }) => {
    const count = (counts.get(code) ?? 0) + 1;
    counts.set(code, count);
    return count <= MAX_PER_CODE;
  });
  const remedy = 'Fix the findings that are shown, and plan again.';
  const more = [...counts]
    .filter(([, count]) => count > MAX_PER_CODE)
    .map(([code, count]) =>
      finding('more-findings', code, `${count - MAX_PER_CODE} more findings have this code.`, remedy),
    );
  return [...shown, ...more];
}
