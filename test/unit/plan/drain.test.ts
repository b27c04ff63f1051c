import { createServer } from 'node:http';
import { afterAll, expect, it } from 'vitest';
import { Api } from '../../../lambdas/clients/kubernetes/api.ts';
import { drainOnce } from '../../../lambdas/clients/kubernetes/drain.ts';
import { kubeconfigFor } from '../../../local/simulator/simulation.ts';
import { onLoopback } from '../loopback.ts';

let pods: object[] = [];
let evicted: string[] = [];
const bound = (claim: string, source: object) => ({
  spec: { claimRef: { namespace: 'a', name: claim }, ...source },
  status: { phase: 'Bound' },
});
const ebs = (id: string) => `kubernetes.io/csi/ebs.csi.aws.com^${id}`;
const VOLUMES = [
  bound('c', { csi: { driver: 'ebs.csi.aws.com', volumeHandle: 'vol-1' } }),
  bound('daemon-v', { csi: { driver: 'ebs.csi.aws.com', volumeHandle: 'vol-2' } }),
  bound('shared', { nfs: { server: 'nfs.test', path: '/' } }),
];
const server = await onLoopback(
  createServer(({ method, url = '' }, response) => {
    if (method === 'POST') evicted.push(url.split('/')[6] ?? '');
    response
      .writeHead(method === 'POST' ? 201 : 200, { 'Content-Type': 'application/json' })
      .end(JSON.stringify({ items: url.includes('persistentvolumes') ? VOLUMES : pods }));
  }),
);
afterAll(server.close);

const ago = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();
const owned = (kind: string) => ({ ownerReferences: [{ kind, name: 'owner', controller: true }] });
const pod = (name: string, metadata = {}, spec = {}, status = {}) => ({
  metadata: { name, namespace: 'a', creationTimestamp: ago(60), ...metadata },
  spec: { containers: [], ...spec },
  status,
});
const OVERDUE = pod('late', { ...owned('StatefulSet'), deletionTimestamp: ago(1) });

const daemonWith = (source: object) => pod('daemon', owned('DaemonSet'), { volumes: [{ name: 'v', ...source }] });
const DO_NOT_DISRUPT = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };

function drain(given: object[], node = {}, options = {}) {
  [pods, evicted] = [given, []];
  const cordoned = { name: 'w1', cordoned: true, ready: true, labels: {}, volumes: [], ...node };
  return drainOnce(new Api(kubeconfigFor(server.url, 't')), cordoned as never, {
    runId: 'run',
    since: ago(5),
    ...options,
  }).then(
    () => 'drained',
    ({ message }) => message,
  );
}

it("keeps to kubectl's rules for which pods go", async () => {
  const said = await drain(
    [
      pod('daemon', owned('DaemonSet')),
      pod('mirror', { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      pod('finished', {}, {}, { phase: 'Succeeded' }),
      pod('scratch', owned('ReplicaSet'), { volumes: [{ name: 'tmp', emptyDir: {} }] }),
      pod('bare'),
      pod('forced'),
    ],
    {},
    { forced: ['a/forced'] },
  );
  expect([evicted, said]).toEqual([
    ['finished', 'scratch', 'forced'],
    expect.stringMatching(/^a\/bare has no controller/),
  ]);
});

it.each([
  [
    'a finalizer',
    [pod('late', { deletionTimestamp: ago(1), finalizers: ['nobody.test/owns'] })],
    {},
    {},
    'a/late is held by the finalizer nobody.test/owns',
  ],
  ['a dead kubelet', [OVERDUE], { ready: false }, {}, 'a/late cannot end, since the kubelet of w1 does not answer'],
  [
    'a dead kubelet on a node that is to be terminated',
    [OVERDUE],
    { ready: false, volumes: ['vol-1'] },
    { isFinal: true },
    'drained',
  ],
  [
    'a pod that is back under its name',
    [pod('db-0', { ...owned('StatefulSet'), creationTimestamp: ago(1) }, { tolerations: [{ operator: 'Exists' }] })],
    {},
    {},
    'drained',
  ],
  ['a volume that is still attached', [], { volumes: ['vol-1'] }, {}, 'w1 still has vol-1 attached'],
  [
    "a DaemonSet's own volume",
    [pod('daemon', owned('DaemonSet'), { volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'c' } }] })],
    { volumes: [ebs('vol-1')] },
    {},
    'drained',
  ],
  [
    "a DaemonSet's generic ephemeral volume",
    [daemonWith({ ephemeral: {} })],
    { volumes: [ebs('vol-2')] },
    {},
    'drained',
  ],
  [
    "a DaemonSet's inline volume",
    [daemonWith({ awsElasticBlockStore: { volumeID: 'aws://us-east-1a/vol-3' } })],
    { volumes: [ebs('vol-3')] },
    {},
    'drained',
  ],
  [
    "another volume beside a DaemonSet's own",
    [daemonWith({ ephemeral: {} })],
    { volumes: [ebs('vol-1'), ebs('vol-2')] },
    {},
    `w1 still has ${ebs('vol-1')} attached`,
  ],
  [
    "a DaemonSet's claim that never attaches",
    [daemonWith({ persistentVolumeClaim: { claimName: 'shared' } })],
    { volumes: [ebs('vol-1')] },
    {},
    `w1 still has ${ebs('vol-1')} attached`,
  ],
  [
    'a Job that is not safe to evict',
    [pod('job', { ...owned('Job'), annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } })],
    {},
    {},
    'a/job is annotated cluster-autoscaler.kubernetes.io/safe-to-evict: "false", so the drain waits for it to finish',
  ],
  [
    'a pod that is not to be disrupted, and has come to a cordoned node that is to be terminated',
    [
      pod(
        'db-0',
        { ...owned('StatefulSet'), ...DO_NOT_DISRUPT, creationTimestamp: ago(1) },
        { tolerations: [{ operator: 'Exists' }] },
      ),
    ],
    {},
    { isFinal: true },
    'a/db-0 is annotated karpenter.sh/do-not-disrupt: "true", so it is evicted only with the override pod-not-to-be-disrupted:a/owner',
  ],
  [
    "a DaemonSet's pod that is not to be disrupted",
    [pod('daemon', { ...owned('DaemonSet'), ...DO_NOT_DISRUPT })],
    {},
    { isFinal: true },
    'drained',
  ],
])('with %s', async (_, given, node, options, expected) => {
  expect([await drain(given, node, options), evicted]).toEqual([expected, []]);
});
