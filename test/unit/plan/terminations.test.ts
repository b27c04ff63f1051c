import type { V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { summarizeVolume } from '../../../lambdas/clients/kubernetes/volumes.ts';
import { summarizePod } from '../../../lambdas/clients/kubernetes/workloads.ts';
import { checkDrains } from '../../../lambdas/plan/checks/drains.ts';
import { checkPinnedPods, checkTerminations } from '../../../lambdas/plan/checks/terminations.ts';

const node = (name: string, more = {}) => ({
  name,
  labels: {
    'kubernetes.io/hostname': `host-${name}`,
    'topology.kubernetes.io/zone': 'a',
    'openebs.io/nodeid': `id-${name}`,
  },
  annotations: {},
  instance: { id: `i-${name}`, group: 'workers' },
  replaced: true,
  needsUpgrade: true,
  ...more,
});

const pod = (spec: object, metadata = {}, phase = 'Running') =>
  summarizePod({
    metadata: { name: 'p', namespace: 'a', ...metadata },
    spec: { nodeName: 'w1', containers: [], ...spec },
    status: { phase },
  } as V1Pod);
const ownedBy = (kind: string, name: string) => ({ ownerReferences: [{ kind, name, controller: true }] });

const volume = (spec: object, phase = 'Bound') =>
  summarizeVolume({
    metadata: { name: 'pv' },
    spec: { claimRef: { namespace: 'a', name: 'p-data' }, ...spec },
    status: { phase },
  } as V1PersistentVolume);
const affinity = (key: string, values: string[], list = 'matchExpressions', operator = 'In') => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ [list]: [{ key, operator, values }] }] } },
});

/** w1 is to be terminated, and w2 is up to date. */
const NODES = [node('w1'), node('w2', { needsUpgrade: false })];
const found = (facts: object) => [
  ...checkTerminations({
    nodes: NODES,
    dead: [],
    intent: {},
    volumes: [],
    podsWithStorage: [],
    groups: [],
    ...facts,
  } as never),
];
const ids = (facts: object) => found(facts).map(({ id }) => id);

describe('a PersistentVolume', () => {
  const CSI = { csi: { driver: 'd', volumeHandle: 'h' } };
  const HOST_PATH = { hostPath: { path: '/data' } };
  const ON_W1 = affinity('kubernetes.io/hostname', ['host-w1']);
  const user = (nodeName: string, phase?: string) =>
    pod({ nodeName, volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'p-data' } }] }, {}, phase);

  it.each([
    ['is local and idle', volume({ local: { path: '/d' }, ...ON_W1 }), []],
    ['is pinned by hostname', volume({ ...CSI, ...ON_W1 }), [user('w1')]],
    ['is pinned by a field', volume({ ...CSI, ...affinity('metadata.name', ['w1'], 'matchFields') }), []],
    ["is pinned by a driver's key", volume({ ...CSI, ...affinity('topology.topolvm.io/node', ['w1']) }), []],
    ["is pinned by a driver's own id", volume({ ...CSI, ...affinity('openebs.io/nodeid', ['id-w1']) }), []],
    ['is pinned by instance id', volume({ ...CSI, ...affinity('example.test/machine', ['i-w1']) }), []],
    ['names several nodes', volume({ ...CSI, ...affinity('openebs.io/nodename', ['w2', 'w1']) }), [user('w2')]],
    [
      'was released and is retained',
      volume({ ...CSI, ...ON_W1, persistentVolumeReclaimPolicy: 'Retain' }, 'Released'),
      [],
    ],
    ['is a hostPath that a pod uses there', volume(HOST_PATH), [user('w1')]],
    ['is a hostPath that no running pod uses', volume(HOST_PATH), [user('w2', 'Succeeded')]],
    [
      'is local to some node of a zone',
      volume({ local: { path: '/d' }, ...affinity('topology.kubernetes.io/zone', ['a']) }),
      [],
    ],
  ])('blocks if it %s', (_, each, podsWithStorage) =>
    expect(ids({ volumes: [each], podsWithStorage })).toEqual(['local-volume:a/p-data']),
  );

  it.each([
    ['is bound to a zone', volume({ ...CSI, ...affinity('topology.kubernetes.io/zone', ['a']) }), [user('w1')]],
    [
      'is on a node that stays',
      volume({ local: { path: '/d' }, ...affinity('kubernetes.io/hostname', ['host-w2']) }),
      [],
    ],
    [
      'only excludes the node',
      volume({ ...CSI, ...affinity('kubernetes.io/hostname', ['w1'], 'matchExpressions', 'NotIn') }),
      [],
    ],
    ['has never been claimed', volume({ ...HOST_PATH, ...ON_W1 }, 'Available'), []],
    ['is being deleted', volume({ ...CSI, ...ON_W1, persistentVolumeReclaimPolicy: 'Delete' }, 'Released'), []],
    [
      'is a generic ephemeral volume',
      volume({ ...CSI, ...ON_W1 }),
      [pod({ volumes: [{ name: 'data', ephemeral: {} }] })],
    ],
    ['is a hostPath that a pod uses elsewhere', volume(HOST_PATH), [user('w2')]],
  ])('does not block if it %s', (_, each, podsWithStorage) =>
    expect(ids({ volumes: [each], podsWithStorage })).toEqual([]),
  );

  it('blocks on a dead control-plane node that still has its instance', () =>
    expect(ids({ nodes: [], dead: [node('w1')], volumes: [volume({ ...CSI, ...ON_W1 })] })).toHaveLength(1));

  it('only warns where the node is upgraded in place', () => {
    const facts = {
      nodes: [node('w1', { replaced: false })],
      volumes: [volume({ ...CSI, ...ON_W1 })],
      evicted: [user('w1')],
    };
    expect([...found(facts), ...checkPinnedPods(facts as never)].map(({ id }) => id)).toEqual(['local-data:a/p-data']);
  });
});

describe('a hostPath', () => {
  const mounting = (hostPath: object, metadata = {}, mount = {}) =>
    pod({ volumes: [{ name: 'v', hostPath }], containers: [{ volumeMounts: [{ name: 'v', ...mount }] }] }, metadata);
  const DATA = { path: '/var/lib/data' };

  it('is one finding for a Deployment, whatever its ReplicaSets, and one for a CronJob', () => {
    const replica = (hash: string) =>
      mounting(DATA, { ...ownedBy('ReplicaSet', `shop-${hash}`), labels: { 'pod-template-hash': hash } });
    const podsWithStorage = [
      replica('5f7'),
      replica('9bc'),
      mounting({ path: '/running' }, ownedBy('Job', 'backup-29976480')),
    ];
    expect(found({ podsWithStorage })).toMatchObject([
      {
        id: 'host-path-data:a/shop',
        message:
          'a/shop can write to the hostPath /var/lib/data on w1, which is to be terminated: any data there would be lost.',
      },
      { id: 'host-path-data:a/backup' },
    ]);
  });

  it("is named by a warning if it is another DaemonSet's", () =>
    expect(found({ podsWithStorage: [mounting(DATA, ownedBy('DaemonSet', 'minio'))] })).toMatchObject([
      { id: 'daemon-set-host-path:a/minio', severity: 'warning' },
    ]));

  it.each([
    ['is read-only', mounting(DATA, {}, { readOnly: true })],
    ['is not mounted', mounting(DATA, {}, { name: 'other' })],
    ["is a system DaemonSet's", mounting(DATA, { ...ownedBy('DaemonSet', 'agent'), namespace: 'kube-system' })],
    [
      "is the control plane's own",
      mounting(DATA, {
        name: 'etcd-w1',
        namespace: 'kube-system',
        annotations: { 'kubernetes.io/config.mirror': 'x' },
      }),
    ],
    ['is a socket', mounting({ ...DATA, type: 'Socket' })],
    ['is a device', mounting({ ...DATA, type: 'BlockDevice' })],
    ['is for logs', mounting({ path: '/var/log/shop/' })],
    ['is /tmp', mounting({ path: '/tmp' })],
  ])('is no finding if it %s', (_, each) => expect(ids({ podsWithStorage: [each] })).toEqual([]));
});

describe('an instance', () => {
  const group = (more = {}) => ({
    name: 'workers',
    protected: ['i-w1', 'i-w2', 'i-w3'],
    lifecycleStates: new Map(),
    ...more,
  });

  it('blocks by its own name if it is protected and due', () =>
    expect(ids({ groups: [group()] })).toEqual(['instance-protected:w1']));

  it('blocks by the name of a group that protects every new one', () =>
    expect(ids({ nodes: [node('w1'), node('w3')], groups: [group({ protectsNewInstances: true })] })).toEqual([
      'instance-protected:workers',
    ]));

  it("does not block for replank's own protection", () =>
    expect(ids({ nodes: [node('w1', { annotations: { 'replank/shielded': 'true' } })], groups: [group()] })).toEqual(
      [],
    ));

  it.each(['Standby', 'EnteringStandby'])('blocks in the state %s', (state) =>
    expect(ids({ groups: [group({ protected: [], lifecycleStates: new Map([['i-w1', state]]) })] })).toEqual([
      'instance-on-standby:w1',
    ]),
  );
});

it.each([
  ['Job', 'Never', 'karpenter.sh/do-not-disrupt', 'true', ['job-holds-drain:a/owner']],
  ['Workflow', 'Never', 'karpenter.sh/do-not-evict', 'true', ['job-holds-drain:a/owner']],
  [
    'StatefulSet',
    'Always',
    'cluster-autoscaler.kubernetes.io/safe-to-evict',
    'false',
    ['pod-not-to-be-disrupted:a/owner'],
  ],
  ['StatefulSet', 'Always', 'cluster-autoscaler.kubernetes.io/safe-to-evict', 'true', []],
])("a %s's pod with restartPolicy %s and %s: %s gives %j", (kind, restartPolicy, key, value, expected) => {
  const evicted = [pod({ restartPolicy }, { ...ownedBy(kind, 'owner'), annotations: { [key]: value } })];
  const facts = { evicted, budgets: [], settings: { timeouts: { drainSeconds: 900 } } };
  expect([...checkDrains(facts as never)].map(({ id }) => id)).toEqual(expected);
});
