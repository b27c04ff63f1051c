/** What the plan says of webhooks, health gates and pods that would hold up a drain. */
import { describe, expect, it } from 'vitest';
import { summarizePod } from '../../../lambdas/clients/kubernetes/workloads.ts';
import { unhealthySystemPods, unhealthyWorkloads } from '../../../lambdas/nodes/health.ts';
import { checkDrains } from '../../../lambdas/plan/checks/drains.ts';
import { checkExtensions } from '../../../lambdas/plan/checks/extensions.ts';
import { checkGates } from '../../../lambdas/plan/checks/gates.ts';
import { blocker, checking, overridable, settingsWith, warning } from './findings.ts';

const ownedBy = (kind: string, name: string, controller = true) => [
  { apiVersion: '', uid: '', kind, name, controller },
];
const web = (ownerReferences = ownedBy('ReplicaSet', 'web-5d8')) =>
  summarizePod({
    metadata: { name: 'web-1', namespace: 'shop', labels: { app: 'web' }, ownerReferences },
    spec: { nodeName: 'w1', containers: [] },
  });

describe('a pod that is to be evicted', () => {
  const found = checking(checkDrains, { evicted: [web()], budgets: [] });
  const budget = (name: string, app: string, namespace = 'shop') => ({
    name,
    namespace,
    selector: { matchLabels: { app } },
    expected: 3,
    healthy: 3,
    needed: 1,
  });

  it.each([
    ['no owner', []],
    ['an owner that is no controller', ownedBy('ConfigMap', 'web', false)],
  ])('blocks if it has %s, where one of a ReplicaSet is fine', (_, owners) => {
    expect(found({ evicted: [web(owners)] })).toEqual([
      overridable(
        'pod-without-controller:shop/web-1',
        ['shop/web-1 has no controller', 'nothing would start', 'w1'],
        'evicted for good',
      ),
    ]);
    expect(found()).toEqual([]);
  });

  it('blocks if two disruption budgets select it, though each has pods to spare', () => {
    expect(found({ budgets: [budget('web', 'web'), budget('all', 'web')] })).toEqual([
      overridable(
        'budgets-overlap:shop/all+shop/web',
        ['shop/web-1', 'two budgets'],
        ['Narrow one selector', 'delete one'],
      ),
    ]);
  });

  it('is fine if the other budgets select other pods, or are in another namespace', () => {
    expect(found({ budgets: [budget('web', 'web'), budget('db', 'db'), budget('web', 'web', 'staging')] })).toEqual([]);
  });
});

const extensions = checking(checkExtensions, {
  webhooks: [],
  unavailableApis: [],
  evicted: [web()],
  namespaces: new Map([['shop', { policy: 'on' }]]),
  nodes: ['w1', 'w2', 'w3'].map((name) => ({ name, needsUpgrade: name !== 'w3' })),
});

describe('a webhook that fails closed', () => {
  const name = 'policy/pods.example.com';
  const WEBHOOK = {
    name,
    service: 'policy/webhook',
    nodes: ['w1', 'w2'],
    namespaceSelector: {},
    objectSelector: {},
    matchesEverything: false,
    matchesNewPods: true,
  };
  const found = (change: object) => extensions({ webhooks: [{ ...WEBHOOK, ...change }] });

  it('gets a warning if it matches every resource', () => {
    expect(found({ matchesEverything: true })).toEqual([
      warning(`webhook-matches-everything:${name}`, 'every resource', ['Narrow its rules', 'kube-system']),
    ]);
  });

  it('gets a warning if all its pods are on one node that is to be drained', () => {
    expect(found({ nodes: ['w1', 'w1'] })).toEqual([
      warning(`webhook-on-one-node:${name}`, 'behind policy/webhook is on w1', ['two nodes', 'PodDisruptionBudget']),
    ]);
  });

  it("blocks if it has no ready pod, and would be asked about an evicted pod's replacement", () => {
    expect(found({ nodes: [], namespaceSelector: { matchLabels: { policy: 'on' } } })).toEqual([
      overridable(
        `webhook-down:${name}`,
        ['policy/webhook has no ready pod', 'shop/web-1'],
        ['Repair', 'delete its configuration'],
      ),
    ]);
  });

  it.each([
    ['has pods on two nodes', {}],
    ['has its only pod on a node that is not drained', { nodes: ['w3'] }],
    ['is called by its URL', { service: undefined, nodes: undefined }],
    ['is down, and is not asked about new pods', { nodes: [], matchesNewPods: false }],
    ['is down, and selects other namespaces', { nodes: [], namespaceSelector: { matchLabels: { policy: 'strict' } } }],
    ['is down, and selects other pods', { nodes: [], objectSelector: { matchLabels: { app: 'db' } } }],
  ])('is fine if it %s', (_, change) => expect(found(change)).toEqual([]));
});

it('an aggregated API that is not available gets a warning, with the reason', () => {
  const unavailableApis = [{ name: 'v1beta1.metrics.k8s.io', why: 'endpoints have no addresses' }];
  expect(extensions({ unavailableApis })).toEqual([
    warning(
      'aggregated-api-unavailable:v1beta1.metrics.k8s.io',
      ['endpoints have no addresses', 'discovery'],
      'APIService',
    ),
  ]);
  expect(extensions()).toEqual([]);
});

const gates = checking(checkGates, { failingGates: [], unhealthySystemPods: [] });
const answering = (answer: unknown) => ({ call: async () => answer }) as never;

describe('a workload that is named as a health gate', () => {
  const NAME = 'shop/statefulset/db';
  const found = async (set?: object) =>
    gates({ failingGates: await unhealthyWorkloads(answering(set), settingsWith({ gates: { workloads: [NAME] } })) });
  const withReady = (readyReplicas: number) => ({ spec: { replicas: 3 }, status: { readyReplicas } });

  it('is fine if all its pods are ready', async () => {
    expect(await found(withReady(3))).toEqual([]);
  });

  it.each([
    ['has 2 of 3 pods ready', withReady(2)],
    ['does not exist', undefined],
  ])('blocks if it %s', async (why, set) => {
    expect(await found(set)).toEqual([blocker(`gate-red:${NAME}`, `${NAME} ${why}`, '"gates" in clusters.yaml')]);
  });
});

describe('a pod of kube-system', () => {
  async function found(status: string, ownerReferences = ownedBy('ReplicaSet', 'metrics-server-5d8')) {
    const pod = {
      metadata: { name: 'metrics-server-5d8-x', namespace: 'kube-system', ownerReferences },
      spec: { nodeName: 'w1' },
      status: { conditions: [{ type: 'Ready', status }] },
    };
    return gates({
      unhealthySystemPods: await unhealthySystemPods(answering({ items: [pod] }), [{ name: 'w1' }] as never),
    });
  }

  it('blocks under the name of its Deployment if it is not ready', async () => {
    expect(await found('False')).toEqual([
      overridable('system-pod-unhealthy:metrics-server', 'kube-system/metrics-server-5d8-x is not ready', [
        'Repair',
        "its owner's pods",
      ]),
    ]);
  });

  it("is fine if it is ready, or is a Job's", async () => {
    expect([await found('True'), await found('False', ownedBy('Job', 'backup'))]).toEqual([[], []]);
  });
});
