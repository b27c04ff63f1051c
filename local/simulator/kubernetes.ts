import type { RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { PULLER_LABEL } from '../../core/kubeadm/components.ts';
import type { Machine } from './machine.ts';
import { addonObject, budgetObject, fillerPod, mirrorPods, nodeObject, podsOn } from './objects.ts';
import type { World } from './world.ts';

type Answer = [status: number, body: object];
type Route = (world: World, request: { name: string; query: URLSearchParams; body: unknown }) => Answer;

const refusal = (status: number, message: string, cause?: string): Answer => [
  status,
  { kind: 'Status', message, details: cause && { causes: [{ message: cause }] } },
];

/** An item may be a function that builds the object, so that only the requested page of a long list is built. */
function page(items: (object | (() => object))[], query: URLSearchParams): Answer {
  const start = Number(query.get('continue') ?? 0);
  const end = start + Number(query.get('limit') ?? items.length);
  const built = items.slice(start, end).map((item) => (typeof item === 'function' ? item() : item));
  return [200, { items: built, metadata: { continue: end < items.length ? String(end) : '' } }];
}

const nodeIn = ({ clock, workload }: World, machine: Machine) =>
  nodeObject(machine, clock.now(), workload.others.attachments.get(machine));

const onNode =
  (answer: (machine: Machine, node: NonNullable<Machine['node']>, body: unknown, world: World) => Answer): Route =>
  (world, { name, body }) => {
    const machine = world.machines.find((each) => each.name === name);
    return machine?.node ? answer(machine, machine.node, body, world) : refusal(404, `nodes "${name}" not found`);
  };

const Patch = z.array(
  z.union([
    z.object({ op: z.literal('test'), path: z.literal('/metadata/resourceVersion'), value: z.string() }),
    z.object({
      op: z.literal('add'),
      path: z.literal(['/metadata/annotations', '/metadata/labels']),
      value: z.record(z.string(), z.string()),
    }),
    z.object({
      op: z.literal('add'),
      path: z.literal('/spec/taints'),
      value: z.array(z.object({ key: z.string(), effect: z.string() })),
    }),
    z.object({ op: z.literal('add'), path: z.literal('/spec/unschedulable'), value: z.boolean() }),
  ]),
);
const DeleteOptions = z.object({ preconditions: z.object({ uid: z.string() }).optional() });

const registeredMachines = ({ machines }: World) => machines.filter(({ node }) => node);

function everyPod(world: World) {
  const { fillerPods: length = 0 } = world.shape;
  return registeredMachines(world).flatMap((machine, at) => [
    ...podsOn(world, machine),
    ...(machine.isControlPlane
      ? []
      : Array.from({ length }, (_, index) => () => fillerPod(machine, at * length + index))),
  ]);
}

const SYSTEM = { metadata: { name: 'kube-system', uid: '00000000-0000-4000-8000-000000000000' } };
const emptyList: Route = (_, { query }) => page([], query);

/** The requests that a run makes, all of which `replank rbac` allows. `*` matches an object's name. */
const ROUTES: Record<string, Route> = {
  'POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews': () => [201, { spec: {}, status: { allowed: true } }],
  'GET /api/v1/nodes': (world, { query }) => {
    const nodes = registeredMachines(world).map((each) => () => nodeIn(world, each));
    return page(nodes, query);
  },
  'GET /api/v1/nodes/*': onNode((machine, _, __, world) => [200, nodeIn(world, machine)]),
  'PATCH /api/v1/nodes/*': onNode((machine, node, body, world) => {
    const patched = { ...node, resourceVersion: node.resourceVersion + 1 };
    for (const step of Patch.parse(body)) {
      if (step.path === '/metadata/annotations') patched.annotations = step.value;
      else if (step.path === '/metadata/labels') patched.labels = step.value;
      else if (step.path === '/spec/taints') patched.taints = step.value;
      else if (step.path === '/spec/unschedulable') patched.unschedulable = step.value;
      else if (step.value !== String(node.resourceVersion)) return refusal(422, 'the test failed');
    }
    machine.node = patched;
    return [200, nodeIn(world, machine)];
  }),
  'DELETE /api/v1/nodes/*': onNode((machine, node, body) => {
    if ((DeleteOptions.parse(body).preconditions?.uid ?? node.uid) !== node.uid)
      return refusal(409, 'Precondition failed: UID');
    // A kubelet that still runs registers its Node again.
    machine.node = machine.isReady ? { ...node, uid: crypto.randomUUID() } : undefined;
    return [200, { kind: 'Status' }];
  }),
  'GET /api/v1/pods': (world, { query }) => {
    if (!query.has('fieldSelector')) return page(everyPod(world), query);
    const machine = world.machines.find(({ name }) => query.get('fieldSelector') === `spec.nodeName=${name}`);
    return page(machine ? podsOn(world, machine) : [], query);
  },
  'GET /api/v1/namespaces/kube-system/pods': ({ controlPlane, machines, pullers, daemonSets, proxies }, { query }) => {
    const selfHosted = [...daemonSets.values()].flatMap((set) => set.podObjects);
    const pulling = machines.flatMap((each) => pullers.podsOn(each));
    const mirrors = controlPlane.flatMap(mirrorPods);
    const selected: Record<string, object[]> = { [PULLER_LABEL]: pulling, 'tier=control-plane': mirrors };
    const labelled = selected[query.get('labelSelector') ?? ''];
    return page(labelled ?? [...mirrors, ...selfHosted, ...pulling, ...proxies.pods], query);
  },
  'POST /api/v1/namespaces/kube-system/pods/*/eviction': ({ proxies }, { name }) =>
    proxies.evict(name) ? [201, { kind: 'Status' }] : refusal(404, `pods "${name}" not found`),
  'GET /api/v1/namespaces/default/pods': (world, { query }) =>
    page(
      world.machines.flatMap((each) => podsOn(world, each)).filter(({ metadata }) => metadata.namespace === 'default'),
      query,
    ),
  'POST /api/v1/namespaces/default/pods/*/eviction': ({ workload, clock, seconds }, { name }) => {
    if (workload.others.evict(name, clock.now(), seconds.podStop)) return [201, { kind: 'Status' }];
    const pod = workload.pods.find((each) => each.name === name);
    if (!pod) return refusal(404, `pods "${name}" not found`);
    if (workload.evict(pod)) return [201, { kind: 'Status' }];
    const cause = `The disruption budget web needs ${workload.minAvailable} healthy pods and has ${workload.available} currently`;
    return refusal(429, "Cannot evict pod as it would violate the pod's disruption budget.", cause);
  },
  'GET /api/v1/namespaces/kube-system/configmaps/kubeadm-config': ({ objects }) => [
    200,
    { data: { ClusterConfiguration: objects.configuration } },
  ],
  'GET /api/v1/namespaces/kube-system/configmaps/kubelet-config': ({ apiObjects }) => [
    200,
    { data: { kubelet: apiObjects.kubeletConfiguration } },
  ],
  'GET /api/v1/namespaces/kube-system': () => [200, SYSTEM],
  'GET /api/v1/namespaces': (_, { query }) => page([SYSTEM, { metadata: { name: 'default' } }], query),
  'GET /api/v1/persistentvolumes': ({ workload }, { query }) => page(workload.others.volumes, query),
  'GET /apis/policy/v1/poddisruptionbudgets': (world, { query }) => page([budgetObject(world)], query),
  'GET /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations': emptyList,
  'GET /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations': emptyList,
  'GET /apis/apiregistration.k8s.io/v1/apiservices': emptyList,
  'GET /apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy': (world) => [200, addonObject(world, 'kube-proxy')],
  'GET /apis/apps/v1/namespaces/kube-system/daemonsets/*': ({ daemonSets }, { name }) => {
    const set = [...daemonSets.values()].find((each) => each.name === name);
    return set ? [200, set.object] : refusal(404, `daemonsets.apps "${name}" not found`);
  },
  'GET /apis/apps/v1/namespaces/kube-system/deployments/coredns': (world) => [200, addonObject(world, 'coredns')],
};

function route(world: World, method: string | undefined, { pathname, searchParams: query }: URL, body: unknown) {
  for (const [pattern, answer] of Object.entries(ROUTES)) {
    const match = new RegExp(`^${pattern.replace('*', '([^/]+)')}$`).exec(`${method} ${pathname}`);
    if (match) return answer(world, { name: match[1] ?? '', query, body });
  }
  return refusal(403, `${method} ${pathname} is forbidden`);
}

/** Serves the current world's Kubernetes API to the real Kubernetes client. */
export const serveKubernetes =
  (current: () => World, token: string): RequestListener =>
  async (request, response) => {
    const body = await text(request).catch(() => '');
    const world = current();
    await world.clock.catchUp();
    if (!world.isServing) return void response.destroy();
    const [status, answer] =
      request.headers.authorization === `Bearer ${token}`
        ? route(world, request.method, new URL(request.url ?? '', 'http://127.0.0.1'), body && JSON.parse(body))
        : refusal(401, 'Unauthorized');
    world.invariants.check();
    response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(answer));
  };
