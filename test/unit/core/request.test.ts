import { expect, it } from 'vitest';
import { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { lastCronTime } from '../../../core/api/maintenance.ts';
import { UpgradeRequest } from '../../../core/api/request.ts';
import { problemsIn } from '../../../core/api/validation-errors.ts';
import { withKubeletChange } from '../../../core/kubeadm/kubelet-change.ts';

const problemsOf = (schema, input: object) => {
  const { error } = schema.safeParse(input);
  return error ? problemsIn(error, schema) : '';
};
const to = 'v1.34.3';
const kubelet = { kubelet: { maxPods: 1 } };

it.each([
  [{ planOnly: true }, /^$/],
  [{ to, only: ['control-plane', 'pool=a'] }, /^$/],
  [{ only: 'control-plane', configuration: kubelet }, /^$/],
  [{}, /^to: missing/],
  [{ only: 'pool=a' }, /^to: missing.*roll the pool/],
  [{ to, only: 'workers' }, /^only: must be control-plane/],
  [{ to, only: 'pool=a', reversible: true }, /^reversible: this changes the control plane/],
  [{ to, only: 'pool=a', configuration: kubelet }, /^configuration: this changes the control plane/],
  [{ to, only: 'control-plane', pools: { a: { launchTemplateVersion: 2 } } }, /^pools: .*add pool=a/],
  [{ kind: 'roll' }, /^only: a roll is for pools/],
  [{ kind: 'roll', only: 'control-plane' }, /^only: a roll is for pools/],
  [{ kind: 'roll', only: 'pool=a', to }, /^to: a roll does not take this/],
  [{ kind: 'renew-certificates', only: 'pool=a' }, /^only: a renewal of certificates does not take this/],
  [{ resumeOf: '0'.repeat(16) }, /^resumeOf: this needs "planOnly"/],
  [{ configuration: { kubelet: { kind: 'Pod' } } }, /^configuration.kubelet.kind: must be a field/],
])('the request %j has the problems %s', (request, problems) => {
  expect(problemsOf(UpgradeRequest, { cluster: 'a', ...request })).toMatch(problems);
});

const hook = { name: 'a', at: 'before-run', lambda: 'f' };
const override = { id: 'foreign-nodes:karpenter', reason: 'known', expires: '2030-01-01' };

it.each([
  [{ hooks: [hook, hook] }, /hooks.1.name: another hook is named a/],
  [{ hooks: [{ ...hook, lambda: undefined }] }, /hooks.0.lambda: missing/],
  [{ hooks: [{ ...hook, lambda: undefined, document: 'AWS-RunShellScript' }] }, /document of your own/],
  [{ hooks: [{ ...hook, pools: ['a'] }] }, /about no node/],
  [{ hooks: [{ ...hook, timeout: '2h' }] }, /add up to over 1h/],
  [{ overrides: [{ ...override, id: 'downgrade:cp1' }] }, /no blocker that can be overridden/],
  [{ overrides: [{ ...override, reason: undefined }] }, /reason: missing/],
  [{ overrides: [{ ...override, expires: 'never' }] }, /expires: must be a date/],
])('the settings %j are refused with %s', (settings, problems) => {
  expect(problemsOf(ClusterSettings, { kubeconfigSecret: 'a', ...settings })).toMatch(problems);
});

const CONFIG_MAP = '# tuned for batch\nmaxPods: 110\nkubeReserved:\n  cpu: 100m\nlogging:\n';

it.each([
  [{ maxPods: 110, unset: null, no: { such: null } }, CONFIG_MAP],
  [
    { maxPods: 150, kubeReserved: { memory: '1Gi' } },
    '# tuned for batch\nmaxPods: 150\nkubeReserved:\n  cpu: 100m\n  memory: 1Gi\nlogging:\n',
  ],
  [{ kubeReserved: null, logging: { verbosity: 2 } }, '# tuned for batch\nmaxPods: 110\nlogging:\n  verbosity: 2\n'],
  [
    { evictionHard: { 'memory.available': '5' }, mode: 'off' },
    `${CONFIG_MAP}evictionHard:\n  memory.available: "5"\nmode: "off"\n`,
  ],
])('the kubelet change %j keeps the rest of the ConfigMap', (change, expected) => {
  expect(withKubeletChange(CONFIG_MAP, change)).toBe(expected);
});

it("a schedule's due time is its latest, however many it has had in the past hour", () => {
  const now = Date.parse('2027-01-01T12:31:00Z');
  const due = (cron: string) => lastCronTime(cron, 'UTC', now - 3_600_000, now);
  expect(['*/15 * * * *', '45 * * * *', '0 9 * * *'].map(due)).toEqual([now - 60_000, now - 46 * 60_000, undefined]);
});
