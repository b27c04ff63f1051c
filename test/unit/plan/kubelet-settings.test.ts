import { expect, it } from 'vitest';
import { checkKubeletSettings } from '../../../lambdas/plan/checks/kubelet-config.ts';
import { kubeletsOf } from '../../../lambdas/plan/facts/hand-edits.ts';
import { blocker, checking } from './findings.ts';

const intent = { configuration: { kubelet: { maxPods: 150 } } };

function found(flags: string, more: object = {}) {
  const units = { '/etc/systemd/system/kubelet.service': `ExecStart=/usr/bin/kubelet ${flags}\n` };
  const node = {
    name: 'w1',
    needsUpgrade: true,
    units,
    environments: {},
    configurations: {},
    liveConfig: 'maxPods: 110',
    generatedConfig: 'maxPods: 150',
    ...more,
  };
  return checking(checkKubeletSettings)({ intent, kubelets: kubeletsOf({ examined: [node], intent } as never, '') });
}
const KUBEADM = '--config=/var/lib/kubelet/config.yaml';

it('a setting that kubeadm generates, in the file that the kubelet reads, is no finding', () =>
  expect(found(KUBEADM)).toEqual([]));

it.each(['port: 1', ''])('a setting that kubeadm drops or refuses blocks the plan: %j', (generatedConfig) => {
  expect(found(KUBEADM, { generatedConfig })).toEqual([blocker('kubelet-setting-unknown:maxPods', 'w1', 'spelling')]);
});

it.each([
  ['--config=/etc/kubernetes/kubelet-config.yaml', {}],
  [`${KUBEADM} --config-dir=/etc/kubelet.d`, { '/etc/kubelet.d/10.conf': 'maxPods: 20' }],
  [`${KUBEADM} --max-pods=20`, {}],
])('a setting that the kubelet would not get blocks the plan: %s', (flags, configurations) => {
  expect(found(flags, { configurations })).toEqual([
    blocker('configuration-overruled:kubelet/maxPods', 'w1', 'whatever manages it'),
  ]);
});
