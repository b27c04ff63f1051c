import { expect, it } from 'vitest';
import { checkTarget, checkVersionSkew, type RunningComponent } from '../../../core/policy/skew.ts';

const apiServer = (version: string, subject = 'cp1') => ({ subject, component: 'kube-apiserver', version });
const kubelet = (version: string, subject = 'w1') => ({ subject, component: 'kubelet', version });
const findings = (to: string, ...running: RunningComponent[]) => [
  ...checkTarget(to, running),
  ...checkVersionSkew(to, running),
];

it('allows the same version, a patch, the next minor, and a control plane that is half way there', () => {
  for (const to of ['v1.33.4', 'v1.33.10', 'v1.34.0']) expect(findings(to, apiServer('v1.33.4')), to).toEqual([]);
  expect(findings('v1.34.3', apiServer('v1.33.4'), apiServer('v1.34.3', 'cp2'))).toEqual([]);
});

it('blocks a downgrade, even of a patch on a kubelet, and names the lowest version that would do', () => {
  expect(findings('v1.33.4', apiServer('v1.33.4'), kubelet('v1.33.10', 'w2'), kubelet('v1.33.5'))).toEqual([
    {
      id: 'downgrade:w2',
      code: 'downgrade',
      severity: 'blocker',
      subject: 'w2',
      message: 'v1.33.4 would be a downgrade: kubelet on w2 runs v1.33.10 (and 1 more like it).',
      remedy: 'Choose v1.33.10 or a later version.',
    },
  ]);
});

it('blocks a skipped minor, and names the one that the oldest component needs next', () => {
  expect(findings('v1.34.3', apiServer('v1.32.3'), apiServer('v1.31.4', 'cp2'))).toEqual([
    {
      id: 'skipped-minor:cp2',
      code: 'skipped-minor',
      severity: 'blocker',
      subject: 'cp2',
      message: 'v1.34.3 would skip a minor: kube-apiserver on cp2 runs v1.31.4.',
      remedy: 'Upgrade to v1.32 first.',
    },
  ]);
});

it.each(['kubelet', 'kube-proxy'])('lets %s fall three minors behind, and no more', (component) => {
  const at = (version: string) => findings('v1.34.3', apiServer('v1.33.4'), { subject: 'w1', component, version });
  expect(at('v1.31.0')).toEqual([]);
  expect(at('v1.30.9')).toMatchObject([
    { code: 'version-skew', severity: 'blocker', message: expect.stringContaining(`${component} on w1 runs v1.30.9`) },
  ]);
});

it('supports targets from v1.32 on', () => {
  expect(findings('v1.32.0', apiServer('v1.31.4'))).toEqual([]);
  expect(findings('v1.31.9', apiServer('v1.31.4'))).toMatchObject([{ code: 'target-too-old', severity: 'blocker' }]);
});

it('needs a kubeadm of v1.32 for the first hop too', () => {
  expect([...checkTarget('v1.34.3', [apiServer('v1.31.4')], 'v1.32.0')]).toEqual([]);
  expect([...checkTarget('v1.34.3', [apiServer('v1.30.4')], 'v1.31.0')]).toMatchObject([
    { id: 'target-too-old:v1.31.0' },
  ]);
});

it('only warns of a release newer than any tested', () => {
  expect(findings('v1.99.0', apiServer('v1.98.0'))).toMatchObject([{ code: 'target-untested', severity: 'warning' }]);
});

it('blocks on an image whose tag is no version', () => {
  expect(findings('v1.34.3', apiServer('v1.33.4'), apiServer('latest', 'cp2'))).toMatchObject([
    { code: 'version-unknown', severity: 'blocker', subject: 'cp2' },
  ]);
});
