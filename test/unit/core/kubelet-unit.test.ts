import { expect, it } from 'vitest';
import { formatFlag } from '../../../core/kubeadm/flags.ts';
import { kubeletFlags } from '../../../core/kubeadm/kubelet-unit.ts';

const DROP_INS = '/usr/lib/systemd/system/kubelet.service.d';
const OWN = '/etc/systemd/system/kubelet.service.d';

/** As the packages install it. */
const UNITS = {
  '/usr/lib/systemd/system/kubelet.service': 'ExecStart=/usr/bin/kubelet --overridden\n',
  [`${DROP_INS}/10-kubeadm.conf`]: [
    'Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"',
    'EnvironmentFile=-/etc/default/kubelet',
    'ExecStart=',
    'ExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS $KUBELET_EXTRA_ARGS',
  ].join('\n'),
};
const CONFIG = `--config=/var/lib/kubelet/config.yaml ${DROP_INS}/10-kubeadm.conf`;
const DROP_IN = { [`${OWN}/20-own.conf`]: 'Environment="KUBELET_EXTRA_ARGS=--max-pods 90 --bare" "UNUSED=--never"' };

const flagsOf = (units = {}, environments = {}) =>
  kubeletFlags({ units: { ...UNITS, ...units }, environments }).map(({ file, flag }) => `${formatFlag(flag)} ${file}`);

it("finds a drop-in's flags, but not those of a variable or a command that is not used", () => {
  expect(flagsOf(DROP_IN)).toEqual([CONFIG, `--max-pods=90 ${OWN}/20-own.conf`, `--bare=true ${OWN}/20-own.conf`]);
});

it('lets a file of variables win over a unit, as systemd does', () => {
  expect(flagsOf(DROP_IN, { '/etc/default/kubelet': "KUBELET_EXTRA_ARGS='--v=2'\n" })).toEqual([
    CONFIG,
    '--v=2 /etc/default/kubelet',
  ]);
});

it('lets a drop-in in /etc hide one of the same name', () => {
  expect(
    flagsOf({ [`${OWN}/10-kubeadm.conf`]: 'ExecStart=\nExecStart=/opt/kubelet --v=3 --hostname-override=%H' }),
  ).toEqual([`--v=3 ${OWN}/10-kubeadm.conf`]);
});
