import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig, type V1Pod, Watch } from '@kubernetes/client-node';
import { connectApi, get, tunnelledKubeconfig } from './cluster.ts';

function repeat(pauseMs: number, action: () => Promise<unknown>) {
  let stopped = false;
  const loop = (async () => {
    // While an API server restarts, a request may fail. What counts is what was acknowledged.
    while (!stopped) await Promise.all([action().catch(() => {}), sleep(pauseMs)]);
  })();
  return () => {
    stopped = true;
    return loop;
  };
}

/** Writes ConfigMaps through the load balancer until it is stopped, and then reads back what was acknowledged. */
export async function startWriter(pauseMs = 500, bytes = 10) {
  const api = await connectApi();
  const batch = crypto.randomUUID();
  const acknowledged: string[] = [];
  let count = 0;
  const stop = repeat(pauseMs, async () => {
    const name = `w-${batch}-${count++}`;
    const body = { metadata: { name, labels: { batch } }, data: { text: 'x'.repeat(bytes) } };
    await api.call('write', ({ core }) => core.createNamespacedConfigMap({ namespace: 'default', body }));
    acknowledged.push(name);
  });
  return async () => {
    await stop();
    const { items } = await get('configmaps', `--selector=batch=${batch}`);
    const stored = new Set(items.map(({ metadata }: { metadata: { name: string } }) => metadata.name));
    return {
      acknowledged,
      failed: count - acknowledged.length,
      lost: acknowledged.filter((name) => !stored.has(name)),
    };
  };
}

const isAvailable = ({ metadata, status }: V1Pod) =>
  !metadata?.deletionTimestamp && status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

/** Counts the workload's available pods each second and after every change, until it is stopped. Returns every count. */
export async function watchWorkload() {
  const [api, config] = [await connectApi(), new KubeConfig()];
  config.loadFromString(await tunnelledKubeconfig());
  const labelSelector = 'app=web';
  const counts: number[] = [];
  let pods = new Map<string | undefined, V1Pod>();
  /** Where the next watch takes up. It is dropped when an API server that has restarted no longer knows it. */
  let resourceVersion: string | undefined;
  const count = () => counts.push([...pods.values()].filter(isAvailable).length);

  async function list() {
    const { items, metadata } = await api.call('list pods', ({ core }) =>
      core.listNamespacedPod({ namespace: 'default', labelSelector }),
    );
    pods = new Map(items.map((pod) => [pod.metadata?.uid, pod]));
    resourceVersion = metadata?.resourceVersion;
    count();
  }

  function onEvent(type: string, pod: V1Pod) {
    resourceVersion = pod.metadata?.resourceVersion;
    if (type === 'ERROR') return;
    if (type === 'DELETED') pods.delete(pod.metadata?.uid);
    else pods.set(pod.metadata?.uid, pod);
    count();
  }

  await list();
  const stop = repeat(300, async () => {
    if (!resourceVersion) await list();
    const query = { labelSelector, resourceVersion, timeoutSeconds: 1 };
    const failure = await new Promise((done) => {
      new Watch(config).watch('/api/v1/namespaces/default/pods', query, onEvent, done);
      setTimeout(done, 15_000, 'no answer').unref();
    });
    if (failure) resourceVersion = undefined;
    else if (resourceVersion) count();
  });
  return () => stop().then(() => counts);
}
