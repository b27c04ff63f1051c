import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import {
  type ApiObject,
  asPlanned,
  idOf,
  mergeIntoLive,
  objectsFromKubectl,
  objectsIn,
  writesFor,
} from '../../../core/kubeadm/objects.ts';

function coreDns(tag: string, { memory = '170Mi', port = 8080, ...pod }: Record<string, unknown> = {}): ApiObject {
  const container = {
    name: 'coredns',
    image: `registry.test/coredns:${tag}`,
    resources: { limits: { memory } },
    livenessProbe: { httpGet: { port } },
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'coredns', namespace: 'kube-system' },
    spec: { template: { spec: { containers: [container], ...pod } } },
  };
}

const binding = (name: string, ...groups: string[]): ApiObject => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRoleBinding',
  metadata: { name },
  subjects: groups.map((group) => ({ kind: 'Group', name: group })),
});

const configMap = (name: string, data: object, annotations?: Record<string, string>): ApiObject => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'kube-system', ...(annotations && { annotations }) },
  data,
});

const upgrade = (from: ApiObject | undefined, to: ApiObject | undefined, ...live: ApiObject[]) =>
  mergeIntoLive(asPlanned([{ from, to }], live), live);

describe("CoreDNS's upgrade", () => {
  const spreading = [{ maxSkew: 1, topologyKey: 'topology.kubernetes.io/zone' }];
  const edits = { memory: '900Mi', topologySpreadConstraints: spreading };

  it('keeps a limit of 900Mi and a spreading rule, and brings the new image and the new probe', () => {
    const [outcome] = upgrade(coreDns('1'), coreDns('2', { port: 8181 }), coreDns('1', edits));
    expect([outcome?.to, outcome?.conflicts]).toEqual([coreDns('2', { ...edits, port: 8181 }), []]);
  });

  it('keeps the limit and reports it where kubeadm has a new one too', () => {
    const [outcome] = upgrade(coreDns('1'), coreDns('2', { memory: '200Mi' }), coreDns('1', edits));
    expect(outcome?.to).toEqual(coreDns('2', edits));
    expect(outcome?.conflicts).toEqual(['spec.template.spec.containers[coredns].resources.limits.memory']);
  });

  it('moves an image that an earlier upgrade has left behind', () =>
    expect(upgrade(coreDns('1'), coreDns('2'), coreDns('0'))).toMatchObject([{ to: coreDns('2'), conflicts: [] }]));

  it('keeps in a rollback an edit that was made since, even one of the image', () => {
    const back = [{ from: coreDns('2'), to: coreDns('1') }];
    expect(mergeIntoLive(back, [coreDns('2', edits)])[0]?.to).toEqual(coreDns('1', edits));
    expect(mergeIntoLive(back, [coreDns('mine')])[0]?.to).toEqual(coreDns('mine'));
  });

  it('does not install it where somebody has removed it', () =>
    expect(writesFor(upgrade(coreDns('1'), coreDns('2')))).toBe(''));
});

describe('a permission that somebody has revoked', () => {
  const approving = (...groups: string[]) => binding('kubeadm:node-autoapprove-bootstrap', ...groups);

  it.each([
    ['is as it was', approving('bootstrappers')],
    ['has changed', approving('bootstrappers', 'others')],
  ])("stays revoked when its binding was deleted and kubeadm's own %s", (_, to) =>
    expect(writesFor(upgrade(approving('bootstrappers'), to))).toBe(''),
  );

  it('stays revoked when a group was taken out of a binding to which kubeadm adds another', () => {
    const [outcome] = upgrade(
      approving('anonymous', 'nodes'),
      approving('anonymous', 'nodes', 'new'),
      approving('nodes'),
    );
    expect(outcome?.to).toEqual(approving('nodes', 'new'));
  });
});

describe('the writes of an upgrade', () => {
  const added = binding('new', 'nodes');

  it('create an object that is new in this release, and a rollback deletes it unless it has been edited', () => {
    expect(writesFor(upgrade(undefined, added))).toBe(
      `create default:clusterrolebinding:new ${JSON.stringify(added)}\n`,
    );
    expect(writesFor(mergeIntoLive([{ from: added }], [added]))).toBe('delete default:clusterrolebinding:new\n');
    expect(writesFor(mergeIntoLive([{ from: added }], [binding('new', 'nodes', 'mine')]))).toBe('');
  });

  it('test each value that they replace or remove, so an edit of the last moment is not overwritten', () => {
    const from = configMap('coredns', { Corefile: 'old', same: '1' }, { 'a/b': '1', kept: '1' });
    const to = configMap('coredns', { Corefile: 'new', same: '1', more: '1' }, { kept: '1' });
    const patch = [
      { op: 'test', path: '/metadata/annotations/a~1b', value: '1' },
      { op: 'remove', path: '/metadata/annotations/a~1b' },
      { op: 'test', path: '/data/Corefile', value: 'old' },
      { op: 'replace', path: '/data/Corefile', value: 'new' },
      { op: 'add', path: '/data/more', value: '1' },
    ];
    expect(writesFor([{ from, to }])).toBe(`patch kube-system:configmap:coredns ${JSON.stringify(patch)}\n`);
  });

  it("store the run's configuration in kubeadm-config, and keep other keys there", () => {
    const stored = (ClusterConfiguration: string, more = {}) =>
      configMap('kubeadm-config', { ClusterConfiguration, ...more });
    const [outcome] = upgrade(stored('version: a\n'), stored('version: b\n'), stored('version: z\n', { note: 'mine' }));
    expect([outcome?.to, outcome?.conflicts]).toEqual([stored('version: b\n', { note: 'mine' }), []]);
  });
});

describe("what kubeadm's dry run would create", () => {
  const token = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'bootstrap-token-a', namespace: 'kube-system' } };

  it.each([
    ['as it is', ''],
    ['indented as by v1.31', '\t'],
  ])("is read %s, without its token and the kubelet's settings", (_, indent) => {
    const action = (verb: string, object: object) =>
      `[dryrun] Would perform action ${verb} on resource "x"\n[dryrun] Attached object:\n${stringify(object).replace(/^(?=.)/gm, indent)}`;
    const created = [token, binding('kept', 'nodes'), configMap('kubelet-config', {}), coreDns('1')];
    const output = [
      action('GET', binding('read')),
      ...created.map((each) => action('CREATE', each)),
      '[addons] Done\n',
    ];
    expect(objectsIn(output.join(''))).toEqual([binding('kept', 'nodes'), coreDns('1')]);
  });
});

it("kubectl's answers are read as one object or a list, without what the API server has added", () => {
  const served = (object: ApiObject) => ({ ...object, metadata: { ...object.metadata, uid: '1' }, status: {} });
  const found = objectsFromKubectl([served(coreDns('1')), { items: [served(binding('a'))] }]);
  expect(found).toEqual([coreDns('1'), binding('a')]);
  expect(found.map(idOf)).toEqual(['kube-system:deployment:coredns', 'default:clusterrolebinding:a']);
});
