/** What the plan says of the images, flags and APIs that the target version will not have. */
import { describe, expect, it } from 'vitest';
import { checkFlags } from '../../../lambdas/plan/checks/flags.ts';
import { checkRemovedApis } from '../../../lambdas/plan/checks/removed-apis.ts';
import { checkEmulation } from '../../../lambdas/plan/checks/reversible.ts';
import { NEW } from '../core/clusters.ts';
import { blocker, checking, manifest, overridable, warning } from './findings.ts';

describe("the target's API server", () => {
  const program = `registry.k8s.io/kube-apiserver:${NEW}`;
  const PROBE = { node: 'cp1', component: 'kube-apiserver', program, flags: [], rejected: [] };
  const found = (answer: object = {}) => checking(checkFlags)({ probes: [{ ...PROBE, ...answer }] });

  it('is fine if its image can be pulled and it takes every flag', () => {
    expect(found()).toEqual([]);
  });

  it('blocks if it rejects a flag, with its own words and the place where the flag is set', () => {
    const rejected = [
      { flag: ['cloud-provider', 'aws'], error: 'unknown flag: --cloud-provider', source: 'kubeadm-config' },
    ];
    expect(found({ rejected })).toEqual([
      overridable(
        'flag-rejected:cp1/kube-apiserver',
        `${program} rejects --cloud-provider=aws: unknown flag: --cloud-provider`,
        'remove the flag in kubeadm-config',
      ),
    ]);
  });

  it('does not have the secret value of a rejected flag repeated in the finding', () => {
    const rejected = [
      { flag: ['oidc-client-secret', 'hunter2'], error: 'invalid argument "hunter2"', source: 'kubeadm-config' },
    ];
    const findings = found({ rejected });
    expect(findings).toEqual([
      overridable('flag-rejected:cp1/kube-apiserver', ['--oidc-client-secret=', 'invalid argument'], 'kubeadm-config'),
    ]);
    expect(JSON.stringify(findings)).not.toContain('hunter2');
  });

  it('blocks if it neither takes nor rejects its flags in time', () => {
    expect(found({ rejected: undefined, failure: 'It gave no answer in 30 s.' })).toEqual([
      overridable('probe-hung:cp1/kube-apiserver', [program, 'no answer in 30 s'], ['container runtime', 'plan again']),
    ]);
  });

  it('blocks if its image cannot be pulled, with what the registry said', () => {
    expect(found({ rejected: undefined, unavailable: 'manifest unknown' })).toEqual([
      blocker(`image-unavailable:${program}`, 'could not be pulled: manifest unknown', ['tag', 'registry']),
    ]);
  });

  it('only gets a warning if the pull failed for lack of credentials, which a kubelet may have', () => {
    expect(found({ rejected: undefined, unavailable: '401 Unauthorized', wantsCredentials: true })).toEqual([
      warning(
        `image-needs-credentials:${program}`,
        ['flags were not checked', '401 Unauthorized'],
        'if the kubelets have the credentials',
      ),
    ]);
  });

  it.each(['enable-admission-plugins', 'disable-admission-plugins'])(
    'blocks if --%s names a plugin that it lacks',
    (flag) => {
      const admissionPlugins = ['NodeRestriction', 'PodSecurity'];
      expect(found({ admissionPlugins, flags: [[flag, 'NodeRestriction,PodSecurityPolicy']] })).toEqual([
        overridable(
          'admission-plugin-unknown:cp1/kube-apiserver',
          `${program} has no admission plugin PodSecurityPolicy.`,
          'extra arguments',
        ),
      ]);
      expect(found({ admissionPlugins, flags: [[flag, 'NodeRestriction,PodSecurity']] })).toEqual([]);
    },
  );

  it('is not said to lack a plugin if it gave no list of them', () => {
    expect(found({ flags: [['enable-admission-plugins', 'NodeRestriction']] })).toEqual([]);
  });
});

it('an API that clients still ask for blocks once, from the release that removes it on', () => {
  const series = [
    'apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1',
  ];
  const controlPlane = [series, [], series].map((each, at) => ({
    name: `cp${at + 1}`,
    deprecations: { series: each },
  }));
  const found = checking(checkRemovedApis, { controlPlane });
  const expected = overridable(
    'removed-api:flowcontrol.apiserver.k8s.io/v1beta3/flowschemas',
    ['Kubernetes 1.32 removes', 'on cp1, cp3 '],
    ['audit log', 'k8s.io/removed-release', 'override'],
  );
  expect(['v1.31.9', 'v1.32.0', 'v1.33.4'].map((to) => found({ to }))).toEqual([[], [expected], [expected]]);
});

describe('an API server with --emulated-version', () => {
  const renderedWith = (...flags: string[]) => [{ name: 'cp1', rendered: { 'kube-apiserver': manifest(flags) } }];
  const found = checking(checkEmulation, {
    controlPlane: renderedWith('--emulated-version=1.33'),
    hop: { to: NEW },
    laterHops: [],
    nodes: [{ needsUpgrade: true }],
  });

  it('blocks if the flag would stay while the kubelets move past it', () => {
    expect(found()).toEqual([blocker('emulation-stays:cp1', ['emulating 1.33', 'kubelet'], '--emulated-version')]);
  });

  it.each([
    ['the upgrade removes the flag', { controlPlane: renderedWith() }],
    ['a later hop removes the flag', { laterHops: renderedWith().map((node) => ({ ...node, hop: { to: NEW } })) }],
    ["the flag names the target's own minor", { controlPlane: renderedWith('--emulated-version=1.34') }],
    ['no kubelet changes', { nodes: [{ needsUpgrade: false }] }],
  ])('is fine if %s', (_, change) => expect(found(change)).toEqual([]));
});
