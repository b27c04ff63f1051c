import { describe, expect, it } from 'vitest';
import { isSameConfiguration, readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { withChange } from '../../../core/kubeadm/reconfiguring.ts';

const FORMS = {
  v1beta3: (flags: Record<string, string>) => flags,
  v1beta4: (flags: Record<string, string>) => Object.entries(flags).map(([name, value]) => ({ name, value })),
};
const VOLUME = { hostPath: '/a', mountPath: '/a' };

describe.each(Object.entries(FORMS))('a change to a %s configuration', (api, form) => {
  const live = readConfiguration(
    JSON.stringify({
      apiVersion: `kubeadm.k8s.io/${api}`,
      kubernetesVersion: 'v1.33.4',
      ofALaterRelease: { kept: true },
      apiServer: {
        certSANs: ['old'],
        extraArgs: form({ a: '1', b: '2', c: '3' }),
        extraVolumes: [{ name: 'a', ...VOLUME }],
        other: 1,
      },
      etcd: { local: { dataDir: '/mnt', peerCertSANs: ['peer'] } },
    }),
  );

  it('sets and removes what it names, and keeps every other field', () => {
    const changed = withChange(live, {
      imageRepository: 'mirror.test',
      apiServer: { extraArgs: { a: null, c: '4', d: '5' }, extraVolumes: { a: null, b: VOLUME }, certSANs: ['new'] },
      etcd: { extraArgs: { e: '6' }, imageRepository: 'etcd.test' },
      scheduler: { extraArgs: { f: '7' } },
    });
    expect(changed).toEqual({
      ...live,
      imageRepository: 'mirror.test',
      apiServer: {
        certSANs: ['new'],
        extraArgs: form({ b: '2', c: '4', d: '5' }),
        extraVolumes: [{ name: 'b', ...VOLUME }],
        other: 1,
      },
      etcd: {
        local: { dataDir: '/mnt', peerCertSANs: ['peer'], imageRepository: 'etcd.test', extraArgs: form({ e: '6' }) },
      },
      scheduler: { extraArgs: form({ f: '7' }) },
    });
  });

  it('is none if it asks for what is there', () => {
    const change = {
      apiServer: { extraArgs: { a: '1', z: null }, extraVolumes: { a: { ...VOLUME, readOnly: false } } },
      scheduler: { extraArgs: { z: null } },
    };
    expect(isSameConfiguration(withChange(live, change), live)).toBe(true);
    expect(isSameConfiguration(withChange(live, { apiServer: { extraArgs: { a: '2' } } }), live)).toBe(false);
  });

  it('repeats a flag where the version can', () => {
    const repeat = () => withChange(live, { scheduler: { extraArgs: { v: ['1', '2'] } } }).scheduler?.extraArgs;
    if (api === 'v1beta3') expect(repeat).toThrow('cannot repeat --v');
    else
      expect(repeat()).toEqual([
        { name: 'v', value: '1' },
        { name: 'v', value: '2' },
      ]);
  });
});
