/** What the plan says of the API objects that kubeadm generates: its add-ons, its ConfigMap and its RBAC. */
import { describe, expect, it } from 'vitest';
import { type ApiObject, mergeIntoLive, type ObjectChange } from '../../../core/kubeadm/objects.ts';
import { checkAddons } from '../../../lambdas/plan/checks/addons.ts';
import { checkObjects } from '../../../lambdas/plan/checks/objects.ts';
import { NEW, OLD } from '../core/clusters.ts';
import { blocker, checking, overridable, settingsWith, warning } from './findings.ts';

const [OLD_DNS, NEW_DNS] = ['registry.k8s.io/coredns/coredns:v1.12.0', 'registry.k8s.io/coredns/coredns:v1.12.1'];

describe('an add-on', () => {
  const found = (coredns: object, more = {}) =>
    checking(checkAddons)({ addons: { 'kube-proxy': undefined, coredns: { image: OLD_DNS, ...coredns } }, ...more });
  const unfinished = 'coredns has 2 of 2 pods updated and 1 available';
  const otherManager = 'it has meta.helm.sh/release-name: dns';

  it("is fine if it is kubeadm's and fully rolled out, or if the cluster does without it", () => {
    expect(found({})).toEqual([]);
  });

  it('blocks if it is short of pods', () => {
    expect(found({ unfinished })).toEqual([
      overridable('addon-unhealthy:coredns', unfinished, 'let its rollout finish'),
    ]);
  });

  it('only gets a warning if Helm manages it, even when it is short of pods', () => {
    expect(found({ otherManager, unfinished })).toEqual([
      warning('addon-managed-elsewhere:coredns', [otherManager, `left alone, at ${OLD_DNS}`], 'whatever installed it'),
    ]);
  });

  it('that Helm manages goes unmentioned if the request names no version', () => {
    expect(found({ otherManager }, { intent: { configuration: {} } })).toEqual([]);
  });
});

const object = (kind: string, name: string, namespace?: string, more = {}): ApiObject => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace },
  ...more,
});
const groupOf = (group: string, changes: ObjectChange[], live: ApiObject[], more = {}) => ({
  group,
  changes,
  outcomes: mergeIntoLive(changes, live),
  ...more,
});
const generated = (group: object, from = OLD) => ({ objects: { from, to: NEW, groups: [group] } });
const found = checking(checkObjects, {
  hop: { to: NEW },
  nodes: [],
  addons: { coredns: { image: OLD_DNS } },
  controlPlane: [{ images: [NEW_DNS] }],
});

describe("CoreDNS's Deployment", () => {
  const deployment = (image: string, memory: string) =>
    object('Deployment', 'coredns', 'kube-system', {
      spec: { template: { spec: { containers: [{ name: 'coredns', image, resources: { limits: { memory } } }] } } },
    });
  /** kubeadm had a limit of 170Mi. */
  const coredns = ({ live = '170Mi', next = '170Mi', ...more }: Record<string, string> = {}) =>
    groupOf(
      'coredns',
      [{ from: deployment(OLD_DNS, '170Mi'), to: deployment(NEW_DNS, next) }],
      [deployment(OLD_DNS, live)],
      more,
    );

  it('is fine if a field is changed only by kubeadm, or only by hand', () => {
    expect(found(generated(coredns({ next: '200Mi' })))).toEqual([]);
    expect(found(generated(coredns({ live: '1Gi' })))).toEqual([]);
  });

  it('gets a warning if kubeadm changes a field that has been edited by hand', () => {
    expect(found(generated(coredns({ live: '1Gi', next: '200Mi' })))).toEqual([
      warning(
        'edit-kept:kube-system:deployment:coredns',
        ['containers[coredns].resources.limits.memory', 'The edit stays'],
        "kubeadm's new default",
      ),
    ]);
  });

  it("gets a warning if the present version's kubeadm did not print it, unless that is the target's", () => {
    const group = coredns({ oldError: 'The download failed with 404.' });
    expect(found(generated(group))).toEqual([
      warning('edits-unknown:coredns', [`kubeadm of ${OLD}`, 'Only the version changes', '404'], 'source of binaries'),
    ]);
    expect(found(generated(group, NEW))).toEqual([]);
  });

  it("blocks if the target's kubeadm did not print it, with what that said", () => {
    expect(found(generated(groupOf('coredns', [], [], { error: 'unknown flag: --print-manifest' })))).toEqual([
      blocker('cannot-plan:coredns', [`kubeadm of ${NEW}`, 'unknown flag: --print-manifest'], 'plan again'),
    ]);
  });

  it('blocks if the API server refuses its change in a dry run, unless it is not to change', () => {
    const refusal = 'deployment/coredns: admission webhook "images.example.com" denied the request';
    const facts = generated(coredns({ refusal }));
    expect(found(facts)).toEqual([
      overridable('object-refused:coredns', ['dry run', refusal], ['admission policy', 'admin.conf']),
    ]);
    expect(found({ ...facts, addons: { coredns: { image: NEW_DNS } } })).toEqual([]);
  });

  it("blocks if its image is from another repository than kubeadm's, unless the request moves the repository", () => {
    const image = 'mirror.example.com:5000/coredns:v1.12.0';
    const facts = { ...generated(coredns()), addons: { coredns: { image } } };
    expect(found(facts)).toEqual([
      overridable('addon-image-edited:coredns', `\n-${image}\n+${NEW_DNS}`, ['dns.imageRepository', 'override']),
    ]);
    expect(found({ ...facts, intent: { to: NEW, configuration: { imageRepository: 'registry.k8s.io' } } })).toEqual([]);
  });

  it("is fine if its image is kubeadm's, pinned by a digest", () => {
    const image = `${OLD_DNS}@sha256:${'a'.repeat(64)}`;
    expect(found({ ...generated(coredns()), addons: { coredns: { image } } })).toEqual([]);
  });
});

describe("kubeadm's RBAC", () => {
  const READS = object('RoleBinding', 'kubeadm:kubelet-config', 'kube-system');
  const JOINS = object('ClusterRoleBinding', 'kubeadm:kubelet-bootstrap');
  const ALL = [object('ConfigMap', 'kubeadm-config', 'kube-system'), READS, JOINS];
  const pool = (join: string) => ({ autoScalingGroup: join, instanceRole: 'node', join });
  const settings = settingsWith({ pools: { joined: pool('replank'), own: pool('user-data') } });

  function without(removed: ApiObject | undefined, node: object) {
    const changes = ALL.map((each) => ({ from: each, to: each }));
    const live = ALL.filter((each) => each !== removed);
    return found({
      ...generated(groupOf('configuration', changes, live)),
      settings,
      nodes: [{ needsUpgrade: true, ...node }],
    });
  }
  const IN_PLACE = { pool: 'other workers', replaced: false };
  const BOOTSTRAP = 'clusterrolebinding/kubeadm:kubelet-bootstrap';
  const NEEDED_TO_JOIN = ['clusterrolebinding kubeadm:kubelet-bootstrap has been removed', 'bootstrap token'];
  const RECREATE = 'kubeadm init phase bootstrap-token --dry-run';

  it('is fine if all of it is there', () => {
    expect(without(undefined, { pool: 'joined', replaced: true })).toEqual([]);
  });

  it('blocks if a worker that is upgraded in place could not read its configuration', () => {
    expect(without(READS, IN_PLACE)).toEqual([
      overridable(
        'rbac-removed:rolebinding/kubeadm:kubelet-config',
        ['kubeadm:kubelet-config in kube-system has been removed', 'read its configuration'],
        'kubeadm init phase upload-config all',
      ),
    ]);
  });

  it.each([
    ['a new worker', { pool: 'joined', replaced: true }],
    ['a new control-plane node', { isControlPlane: true, replaced: true }],
  ])('blocks if replank could not join %s', (_, node) => {
    expect(without(JOINS, node)).toEqual([overridable(`rbac-removed:${BOOTSTRAP}`, NEEDED_TO_JOIN, RECREATE)]);
  });

  it('only gets a warning if new workers join by their user data, which may need no bootstrap token', () => {
    expect(without(JOINS, { pool: 'own', replaced: true })).toEqual([
      warning(`join-may-need-rbac:${BOOTSTRAP}`, NEEDED_TO_JOIN, RECREATE),
    ]);
  });

  it.each([
    ['bootstrap tokens if no node joins', JOINS, IN_PLACE],
    ['bootstrap tokens if the pool is at the target', JOINS, { pool: 'joined', replaced: true, needsUpgrade: false }],
    ['reading the configuration if only the control plane changes, in place', READS, { isControlPlane: true }],
  ])('may lack the binding for %s', (_, removed, node) => expect(without(removed, node)).toEqual([]));
});
