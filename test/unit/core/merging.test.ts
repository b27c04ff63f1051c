import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { merge } from '../../../core/kubeadm/merging.ts';
import { SEEDED } from './clusters.ts';

const cleanly = (merged: unknown) => ({ merged, conflicts: [] });
const rule = (resource: string, ...verbs: string[]) => ({ resources: [resource], verbs });

describe('a change to something that has been edited', () => {
  it('keeps what somebody has added, changed and removed beside it', () => {
    const from = { image: 'old', memory: '170Mi', probe: { path: '/health' } };
    expect(merge(from, { ...from, image: 'new' }, { image: 'old', memory: '900Mi', zone: 'a' })).toEqual(
      cleanly({ image: 'new', memory: '900Mi', zone: 'a' }),
    );
  });

  it('does not bring back what somebody has removed, even where that has changed', () =>
    expect(merge({ probe: { port: 1 }, a: 1 }, { probe: { port: 2 }, a: 1 }, { a: 1 })).toEqual(cleanly({ a: 1 })));

  it('keeps the edit and names the place where both have changed one value', () => {
    const pod = (memory: string) => ({ containers: [{ name: 'dns', limits: { memory } }] });
    expect(merge(pod('170Mi'), pod('200Mi'), pod('900Mi'))).toEqual({
      merged: pod('900Mi'),
      conflicts: ['containers[dns].limits.memory'],
    });
  });

  it("takes away its own labels, and leaves somebody else's", () =>
    expect(merge({ labels: { own: '1' } }, {}, { labels: { own: '1', team: 'a' } })).toEqual(
      cleanly({ labels: { team: 'a' } }),
    ));

  it('takes no default that the API server has filled in for an edit', () => {
    const port = { containerPort: 53 };
    expect(merge({ ports: [port] }, { ports: [] }, { ports: [{ ...port, protocol: 'TCP' }] })).toEqual(
      cleanly({ ports: [] }),
    );
  });

  it("merges the text of kubeadm's configuration field by field", () => {
    const stored = (text: string) => ({ data: { ClusterConfiguration: text } });
    expect(merge(stored('version: a\n'), stored('version: b\n'), stored('version: a\nname: mine\n'))).toEqual(
      cleanly(stored('version: b\nname: mine\n')),
    );
  });
});

describe('a change to a list that has been edited', () => {
  it('finds a container by its name, wherever it now is', () => {
    const [sidecar, dns] = [{ name: 'sidecar', image: 'mine' }, (image: string) => ({ name: 'dns', image })];
    expect(merge([dns('old')], [dns('new')], [sidecar, dns('old')])).toEqual(cleanly([sidecar, dns('new')]));
  });

  it('tells two mounts of one volume apart, and one port over two protocols', () => {
    const [a, b] = [
      { name: 'pki', mountPath: '/a' },
      { name: 'pki', mountPath: '/b' },
    ];
    expect(merge([a, b], [{ ...a, subPath: 'x' }, b], [b])).toEqual(cleanly([b]));
    const [udp, tcp] = [{ port: 53, protocol: 'UDP' }, { port: 53 }];
    expect(merge([udp, tcp], [{ ...udp, targetPort: 1053 }, tcp], [tcp])).toEqual(cleanly([tcp]));
  });

  it('keeps an encryption provider that was added to the flags when the others go back', () => {
    const added = '--encryption-provider-config=/etc/kubernetes/encryption.yaml';
    const [upgraded, old] = [
      ['kube-apiserver', '--a=new', '--new=1'],
      ['kube-apiserver', '--old=1', '--a=old'],
    ];
    expect(merge(upgraded, old, [...upgraded, added])).toEqual(cleanly([...old, added]));
  });

  it('keeps each value of a flag that somebody has repeated', () =>
    expect(merge(['--key=a', '--v=1'], ['--key=a', '--v=2'], ['--key=a', '--key=b', '--v=1'])).toEqual(
      cleanly(['--key=a', '--key=b', '--v=2']),
    ));

  it('does not put a new argument in front of the one that somebody has put in its place', () =>
    expect(merge({ args: ['-conf', '/old'] }, { args: ['-conf', '/new'] }, { args: ['-conf', '/mine'] })).toEqual({
      merged: { args: ['-conf', '/mine'] },
      conflicts: ['args'],
    }));

  it('does not grant a revoked right again in a new version of its rule', () => {
    const [from, to] = [{ rules: [rule('nodes', 'get', 'list')] }, { rules: [rule('nodes', 'get', 'list', 'watch')] }];
    const live = { rules: [rule('nodes', 'get')] };
    expect(merge(from, to, live)).toEqual({ merged: live, conflicts: ['rules'] });
  });

  it("finds no conflict when it is made a second time beside somebody's own rule", () => {
    const [from, to, own] = [rule('nodes', 'get'), rule('nodes', 'get', 'list'), rule('pods', 'get')];
    expect(merge([from], [to], [from, own])).toEqual(cleanly([to, own]));
    expect(merge([from], [to], [to, own])).toEqual(cleanly([to, own]));
  });
});

type Settings = Record<string, string | undefined>;
const NAMES = ['a', 'b', 'c', 'd'];
const present = (settings: Settings) => Object.entries(settings).filter(([, value]) => value !== undefined);

describe.each<[string, (settings: Settings) => object]>([
  ['fields', (settings) => Object.fromEntries(present(settings))],
  ['flags', (settings) => present(settings).map(([name, value]) => `--${name}=${value}`)],
  ['variables', (settings) => present(settings).map(([name, value]) => ({ name, value }))],
])('whichever %s are changed and edited', (_, shaped) => {
  const any = fc.record(Object.fromEntries(NAMES.map((name) => [name, fc.constantFrom(undefined, 'x', 'y', 'z')])));
  const unordered = (value: unknown) => (Array.isArray(value) ? new Set(value) : value);

  it('every edit survives, the rest follows the change, and each disagreement is named', () => {
    const property = fc.property(any, any, any, (from, to, live) => {
      const isEdited = (name: string) => live[name] !== from[name];
      const wanted = Object.fromEntries(NAMES.map((name) => [name, (isEdited(name) ? live : to)[name]]));
      const disputed = NAMES.filter((name) => live[name] && new Set([from[name], to[name], live[name]]).size === 3);
      const { merged, conflicts } = merge(shaped(from), shaped(to), shaped(live));
      expect(unordered(merged)).toEqual(unordered(shaped(wanted)));
      expect(conflicts).toHaveLength(disputed.length);
    });
    fc.assert(property, SEEDED);
  });

  it('a change that is made twice is made once', () => {
    const property = fc.property(any, any, any, (from, to, live) => {
      const once = merge(shaped(from), shaped(to), shaped(live));
      expect(merge(shaped(from), shaped(to), once.merged)).toEqual(once);
    });
    fc.assert(property, SEEDED);
  });
});
